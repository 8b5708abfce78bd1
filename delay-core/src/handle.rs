use std::fmt;
use std::num::NonZeroU64;

/// Names one scheduled item, for as long as it is pending.
///
/// A handle is 8 bytes, as is an `Option` of one, and owns nothing: dropping it does not cancel the
/// item. Once the item is delivered, cancelled or cleared, the handle finds nothing. Given to another
/// scheduler that holds `n` items, in this process or a later one, it finds one of them with odds of
/// about `n` in 2<sup>63</sup>.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Handle(NonZeroU64);

impl Handle {
    /// The handle with these bits: one from [`to_bits`](Self::to_bits), or a backend's own
    /// numbering. Any value is safe to look up.
    #[inline]
    pub const fn from_bits(bits: NonZeroU64) -> Handle {
        Handle(bits)
    }

    /// The handle as a number, for a place that holds only integers, such as an atomic.
    #[inline]
    pub const fn to_bits(self) -> NonZeroU64 {
        self.0
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Handle({:#018x})", self.0)
    }
}
