use std::fmt;

use smallbox::{SmallBox, smallbox};

/// A one-shot closure that an executor has handed back.
// Three words are stored inline, with no allocation. Without a niche, `Option` takes one of them.
pub struct Task(SmallBox<dyn FnMut() + Send, [usize; 3]>);

impl Task {
    #[inline]
    pub(super) fn new(closure: impl FnOnce() + Send + 'static) -> Task {
        let mut closure = Some(closure);
        Task(smallbox!(move || {
            if let Some(closure) = closure.take() {
                closure();
            }
        }))
    }

    /// Runs the closure on this thread.
    #[inline]
    pub fn run(mut self) {
        (self.0)();
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}
