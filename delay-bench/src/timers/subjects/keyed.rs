//! Timers by key, which is how scripts name them.

use std::hint::black_box;

use super::{Item, Setup, Subject};
use crate::timers::script::{Key, Nanos, Script};

/// Something that a script can be played on. Every [`Subject`] is one, through a table of handles.
pub trait KeyedSubject {
    /// What the caller keeps for a key, such as a handle or a name.
    type Entry;

    /// The caller's entries, by key. They are made before the measurement and not counted in it.
    fn table(script: &Script) -> Vec<Self::Entry>;

    /// Makes an empty subject.
    fn create(setup: Setup) -> Self;

    /// Schedules or reschedules `key`. Returns whether it was pending.
    fn set(&mut self, table: &mut [Self::Entry], key: Key, deadline: Nanos) -> bool;

    /// Cancels `key`. Returns the key of the item that came back.
    fn remove(&mut self, table: &mut [Self::Entry], key: Key) -> Option<Key>;

    /// Removes a timer that is due.
    fn pop(&mut self, table: &mut [Self::Entry], now: Nanos) -> Option<Key>;

    /// As [`Subject::peek`].
    fn earliest(&mut self) -> Option<Nanos>;

    /// As [`Subject::next_wakeup`].
    fn plan_sleep(&mut self) {
        black_box(self.earliest());
    }
}

impl<S: Subject> KeyedSubject for S {
    type Entry = Option<S::Handle>;

    /// Empty if the script needs no handles.
    fn table(script: &Script) -> Vec<Self::Entry> {
        let keys = if script.needs_handles() {
            script.keys
        } else {
            0
        };
        (0..keys).map(|_| black_box(None)).collect()
    }

    fn create(setup: Setup) -> Self {
        S::new(setup)
    }

    #[inline(always)]
    fn set(&mut self, handles: &mut [Self::Entry], key: Key, deadline: Nanos) -> bool {
        let Some(entry) = handles.get_mut(key as usize) else {
            self.schedule_and_forget(deadline, S::Item::new(key));
            return false;
        };
        let was_pending = entry.is_some();
        *entry = Some(match entry.take() {
            Some(handle) => self.reschedule(handle, deadline),
            None => self.schedule(deadline, S::Item::new(key)),
        });
        was_pending
    }

    #[inline(always)]
    fn remove(&mut self, handles: &mut [Self::Entry], key: Key) -> Option<Key> {
        self.cancel(handles[key as usize].take()?).map(Item::key)
    }

    #[inline(always)]
    fn pop(&mut self, handles: &mut [Self::Entry], now: Nanos) -> Option<Key> {
        let key = self.pop_due(now)?.key();
        if let Some(handle) = handles.get_mut(key as usize).and_then(Option::take) {
            self.release(handle);
        }
        Some(key)
    }

    #[inline(always)]
    fn earliest(&mut self) -> Option<Nanos> {
        self.peek()
    }

    #[inline(always)]
    fn plan_sleep(&mut self) {
        self.next_wakeup();
    }
}
