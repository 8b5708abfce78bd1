//! The schedulers under test, each behind the same small interface.

mod backend;
mod binary_heap;
mod nexus;
mod ordered_maps;

use super::replay::{Mode, Run, replay};
use super::script::{Key, Nanos, Script};

pub use backend::Backend;
pub use binary_heap::Tombstones;
pub use ordered_maps::{BTree, CrossbeamSkipList};

/// Something that holds timers.
pub trait Subject {
    /// What a timer carries.
    type Item: Item;
    /// What the caller keeps to cancel or reschedule a timer.
    type Handle;

    /// Makes an empty subject.
    fn new(setup: Setup) -> Self;

    /// Adds a timer.
    fn schedule(&mut self, deadline: Nanos, item: Self::Item) -> Self::Handle;

    /// Adds a timer that will be neither cancelled nor rescheduled.
    #[inline]
    fn schedule_and_forget(&mut self, deadline: Nanos, item: Self::Item) {
        self.schedule(deadline, item);
    }

    /// Removes a pending timer.
    fn cancel(&mut self, handle: Self::Handle) -> Option<Self::Item>;

    /// Moves a pending timer.
    fn reschedule(&mut self, handle: Self::Handle, deadline: Nanos) -> Self::Handle;

    /// Moves the clock, if the subject has one, before the calls to [`Self::pop_due`].
    #[inline]
    fn advance(&mut self, _now: Nanos) {}

    /// Removes a timer that is due.
    fn pop_due(&mut self, now: Nanos) -> Option<Self::Item>;

    /// Gives up the handle of a timer that has fired.
    #[inline]
    fn release(&mut self, _handle: Self::Handle) {}

    /// The earliest deadline.
    fn peek(&mut self) -> Option<Nanos>;

    /// Works out how long a caller may sleep. Subjects may differ in the answer.
    #[inline]
    fn next_wakeup(&mut self) {
        std::hint::black_box(self.peek());
    }
}

/// What a user who knows the load would tell a subject.
#[derive(Clone, Copy, Debug)]
pub struct Setup {
    /// How many timers to reserve room for.
    pub capacity: Option<usize>,
    /// The longest delay to expect.
    pub longest_delay: Nanos,
}

/// What a timer carries: its key, and perhaps ballast.
pub trait Item: Send + Unpin + 'static {
    /// The item for `key`.
    fn new(key: Key) -> Self;
    /// The key that the item was made for.
    fn key(self) -> Key;
}

impl Item for u64 {
    #[inline]
    fn new(key: Key) -> Self {
        key.into()
    }

    #[inline]
    fn key(self) -> Key {
        self as Key
    }
}

/// How much of a subject's output is checked. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Promise {
    /// Nothing: the subject rounds to ticks, and the script polls between them.
    Nothing,
    /// The right number of items at each poll.
    Times,
    /// The right items at each poll.
    Items,
    /// By deadline, then by order of scheduling.
    Order,
}

/// A subject with its type erased, and what reports say about it.
#[derive(Clone, Copy, Debug)]
pub struct Contender {
    /// The name that `--subject` matches.
    pub name: &'static str,
    /// Whether it is from this workspace.
    pub ours: bool,
    /// How much of its output is checked.
    pub promise: Promise,
    /// Plays a script on a new instance.
    pub replay: fn(&Script, Mode) -> Run,
}

impl Contender {
    /// One of this workspace's subjects.
    pub fn ours<S: Subject>(name: &'static str) -> Self {
        Self {
            name,
            ours: true,
            promise: Promise::Order,
            replay: replay::<S>,
        }
    }

    /// A subject to compare with.
    pub fn peer<S: Subject>(name: &'static str, promise: Promise) -> Self {
        Self {
            name,
            ours: false,
            promise,
            replay: replay::<S>,
        }
    }
}

/// The three backends and their peers, carrying items of type `T`.
pub fn schedulers<T: Item>() -> Vec<Contender> {
    vec![
        Contender::ours::<Backend<delay_wheel::Wheel<T>>>("wheel"),
        Contender::ours::<Backend<delay_heap::Heap<T>>>("heap"),
        Contender::ours::<Backend<delay_skiplist::SkipList<T>>>("skiplist"),
        nexus::wheel::<T>(),
        Contender::peer::<Tombstones<T>>("BinaryHeap", Promise::Order),
        Contender::peer::<BTree<T>>("BTreeMap", Promise::Order),
        Contender::peer::<CrossbeamSkipList<T>>("crossbeam-skiplist", Promise::Order),
    ]
}
