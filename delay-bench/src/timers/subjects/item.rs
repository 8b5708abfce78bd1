//! What timers carry.

use std::hint::black_box;

use crate::timers::script::Key;

/// A key, and perhaps ballast.
pub trait Item: Send + Unpin + 'static {
    /// The item for `key`.
    fn new(key: Key) -> Self;
    /// The key that the item was made for.
    fn key(self) -> Key;
}

impl Item for u64 {
    #[inline(always)]
    fn new(key: Key) -> Self {
        key.into()
    }

    #[inline(always)]
    fn key(self) -> Key {
        self as Key
    }
}

/// Has no room for its key, so it suits only scripts that need no handles.
impl Item for () {
    #[inline(always)]
    fn new(_: Key) {}

    #[inline(always)]
    fn key(self) -> Key {
        0
    }
}

/// A large item, stored in place.
pub type Kibibyte = [Key; 1024 / size_of::<Key>()];

impl Item for Kibibyte {
    #[inline(always)]
    fn new(key: Key) -> Self {
        [key; _]
    }

    #[inline(always)]
    fn key(self) -> Key {
        // Or the compiler would move four bytes out of the subject instead of the item.
        black_box(&self)[0]
    }
}
