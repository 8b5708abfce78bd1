//! The schedulers under test, each behind the same small interface.

mod backend;
mod binary_heap;
mod item;
mod keyed;
pub mod maps;
pub mod nexus;
mod ordered_maps;
pub mod streams;

use super::replay::{Mode, Run, replay};
use super::script::{Nanos, Script};

pub use backend::Backend;
pub use binary_heap::Tombstones;
pub use item::{Item, Kibibyte};
pub use keyed::KeyedSubject;
pub use ordered_maps::{BTree, CrossbeamSkipList};

/// Something that holds timers and names them by handle.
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
    #[inline(always)]
    fn schedule_and_forget(&mut self, deadline: Nanos, item: Self::Item) {
        self.schedule(deadline, item);
    }

    /// Removes a pending timer.
    fn cancel(&mut self, handle: Self::Handle) -> Option<Self::Item>;

    /// Moves a pending timer.
    fn reschedule(&mut self, handle: Self::Handle, deadline: Nanos) -> Self::Handle;

    /// Removes a timer that is due.
    fn pop_due(&mut self, now: Nanos) -> Option<Self::Item>;

    /// Gives up the handle of a timer that has fired.
    #[inline(always)]
    fn release(&mut self, _handle: Self::Handle) {}

    /// The earliest deadline. Only subjects that promise [`Promise::Order`] are asked.
    fn peek(&mut self) -> Option<Nanos>;

    /// Works out how long a caller may sleep. Subjects may differ in the answer.
    #[inline(always)]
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
    pub fn ours<S: KeyedSubject>(name: &'static str) -> Self {
        Self {
            name,
            ours: true,
            promise: Promise::Order,
            replay: replay::<S>,
        }
    }

    /// A subject to compare with.
    pub fn peer<S: KeyedSubject>(name: &'static str, promise: Promise) -> Self {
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
