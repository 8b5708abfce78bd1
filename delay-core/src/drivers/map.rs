use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::time::Duration;
use std::{fmt, mem};

use super::key_index::{KeyHash, KeyIndex};
use super::timetable::{ByHandle, Timetable};
use crate::{Backend, DelayScheduler, Due, Handle, Time};

/// What scheduling a key did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduled<V> {
    /// The key was not pending, and now is.
    New,
    /// The key was pending and has the new value and timeout. This is its old value.
    Replaced(V),
    /// The key was pending and is unchanged. This is the value that was offered.
    Kept(V),
}

/// What to do with a key that is already pending.
#[derive(Clone, Copy)]
pub(super) enum IfPending {
    Replace,
    Keep,
}

/// Timers by key, driven by the host's own loop.
///
/// Like a scheduler, it reads no clock: the host calls [`pop_due`](Self::pop_due) until that
/// returns `None`, and then waits for its own events until [`next_wakeup`](Self::next_wakeup).
///
/// Each key is stored once and never cloned. Keys are hashed with aHash under a random secret, so
/// they may come from the network.
///
/// ```
/// use delay_heap::{DelayMap, Time};
/// use std::time::Duration;
///
/// let at = |secs| Time::ZERO + Duration::from_secs(secs);
/// let mut idle = DelayMap::new();
/// idle.schedule("alice".to_owned(), at(0), Duration::from_secs(5), 17);
///
/// assert!(idle.refresh("alice", at(3)));
/// assert_eq!(idle.pop_due(at(7)), None);
/// assert_eq!(idle.pop_due(at(8)), Some(("alice".to_owned(), 17)));
/// ```
pub struct DelayMap<B: Backend, K, V> {
    timers: ByHandle<B, Timer<K, V>>,
    index: KeyIndex,
    hasher: ahash::RandomState,
}

struct Timer<K, V> {
    key: K,
    value: V,
    /// The timeout, as a time from zero: half the size of a `Duration`.
    timeout: Time,
    /// Finds its entry in the index when the timer fires, without reading the key.
    hash: KeyHash,
}

impl<B: Backend, K, V> DelayMap<B, K, V> {
    /// An empty map. It allocates nothing.
    pub fn new() -> Self {
        // std's keys come from the operating system.
        let secret = std::hash::RandomState::new();
        let [a, b, c, d] = [0u8, 1, 2, 3].map(|word| secret.hash_one(word));
        DelayMap {
            timers: ByHandle::default(),
            index: KeyIndex::default(),
            hasher: ahash::RandomState::with_seeds(a, b, c, d),
        }
    }

    /// Removes the first entry, if its deadline is at or before `now`.
    #[inline]
    pub fn pop_due(&mut self, now: Time) -> Option<(K, V)> {
        Timetable::pop_due(self, now).map(|due| due.item)
    }

    /// When to call [`pop_due`](Self::pop_due) next, or `None` just when empty. It is never after
    /// the first deadline.
    #[inline]
    pub fn next_wakeup(&mut self) -> Option<Time> {
        self.timers.next_wakeup()
    }

    /// The key that comes first, and its exact deadline.
    pub fn peek(&mut self) -> Option<(&K, Time)> {
        let (handle, deadline) = self.timers.peek()?;
        Some((&self.timers.scheduler().get(handle)?.key, deadline))
    }

    /// How many keys are pending.
    #[inline]
    pub fn len(&self) -> usize {
        self.timers.len()
    }

    /// Whether no key is pending.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every key with its deadline and value, in no promised order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, Time, &V)> {
        let timers = self.timers.scheduler().iter();
        timers.map(|(_, deadline, timer)| (&timer.key, deadline, &timer.value))
    }

    /// Drops the entries for which `keep` returns `false`.
    pub fn retain(&mut self, mut keep: impl FnMut(&K, &V) -> bool) {
        for handle in self
            .timers
            .handles_where(|timer| !keep(&timer.key, &timer.value))
        {
            if let Some(timer) = self.timers.cancel(handle) {
                self.index.forget(timer.hash, handle);
            }
        }
    }

    /// Drops every entry and keeps the memory.
    pub fn clear(&mut self) {
        self.index.clear();
        self.timers.clear();
    }

    /// Makes room for `additional` more keys. Up to that many, no call pauses to grow or rehash the
    /// index, however many come and go.
    pub fn reserve(&mut self, additional: usize) {
        // First, since it names the limit if that is too many.
        self.timers.reserve(additional);
        self.index.reserve(additional);
    }

    /// Frees what memory it can: all of it when empty.
    pub fn shrink_to_fit(&mut self) {
        self.index.shrink_to_fit();
        self.timers.shrink_to_fit();
    }
}

impl<B: Backend, K: Hash + Eq, V> DelayMap<B, K, V> {
    /// Makes `key` due `timeout` after `now`. If it is pending, its value and timeout are replaced.
    #[inline]
    pub fn schedule(&mut self, key: K, now: Time, timeout: Duration, value: V) -> Scheduled<V> {
        self.insert(key, now + timeout, timeout, value, IfPending::Replace)
            .0
    }

    /// Like [`schedule`](Self::schedule), but a key that is pending is kept as it is.
    #[inline]
    pub fn schedule_if_absent(
        &mut self,
        key: K,
        now: Time,
        timeout: Duration,
        value: V,
    ) -> Scheduled<V> {
        self.insert(key, now + timeout, timeout, value, IfPending::Keep)
            .0
    }

    /// Also returns `key` if an equal one was pending, so that a queue can drop it unlocked.
    #[inline]
    pub(super) fn insert(
        &mut self,
        key: K,
        deadline: Time,
        timeout: Duration,
        value: V,
        if_pending: IfPending,
    ) -> (Scheduled<V>, Option<K>) {
        let (hash, timeout) = (self.hash(&key), Time::ZERO + timeout);
        let is_key = |handle| timer_with_key(&self.timers, handle, &key).map(|_| handle);
        match (self.index.find(hash, is_key), if_pending) {
            (None, _) => {
                let handle = self.timers.schedule(
                    deadline,
                    Timer {
                        key,
                        value,
                        timeout,
                        hash,
                    },
                );
                self.index.insert(hash, handle);
                (Scheduled::New, None)
            }
            (Some(_), IfPending::Keep) => (Scheduled::Kept(value), Some(key)),
            (Some(handle), IfPending::Replace) => {
                self.timers.reschedule(handle, deadline);
                let timer = self
                    .timers
                    .get_mut(handle)
                    .expect("every indexed handle has its timer");
                timer.timeout = timeout;
                let old = mem::replace(&mut timer.value, value);
                (Scheduled::Replaced(old), Some(key))
            }
        }
    }

    /// Restarts the key's own timeout from `now`. Returns `false` if the key is not pending.
    #[inline]
    pub fn refresh<Q>(&mut self, key: &Q, now: Time) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.restart(key, now).is_some()
    }

    /// Refreshes, and returns the new deadline.
    #[inline]
    pub(super) fn restart<Q>(&mut self, key: &Q, now: Time) -> Option<Time>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let (handle, timer) = self.find(key)?;
        let deadline = Time::from_nanos(now.as_nanos().saturating_add(timer.timeout.as_nanos()));
        self.timers.reschedule(handle, deadline);
        Some(deadline)
    }

    /// Moves the key's deadline, and keeps its timeout for later refreshes. Returns `false` if the
    /// key is not pending.
    #[inline]
    pub fn reschedule<Q>(&mut self, key: &Q, deadline: Time) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let handle = self.find(key).map(|(handle, _)| handle);
        handle.is_some_and(|handle| self.timers.reschedule(handle, deadline))
    }

    /// Takes a pending key's value back.
    #[inline]
    pub fn cancel<Q>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.remove(key).map(|(_, value)| value)
    }

    #[inline]
    pub(super) fn remove<Q>(&mut self, key: &Q) -> Option<(K, V)>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let is_key = |handle| timer_with_key(&self.timers, handle, key).map(|_| handle);
        let handle = self.index.remove(self.hash(key), is_key)?;
        self.timers
            .cancel(handle)
            .map(|timer| (timer.key, timer.value))
    }

    /// Whether the key is pending.
    #[inline]
    pub fn contains_key<Q>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.find(key).is_some()
    }

    /// A pending key's value.
    #[inline]
    pub fn get<Q>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.find(key).map(|(_, timer)| &timer.value)
    }

    /// A pending key's value, to change in place.
    #[inline]
    pub fn get_mut<Q>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        let (handle, _) = self.find(key)?;
        self.timers.get_mut(handle).map(|timer| &mut timer.value)
    }

    /// A pending key's deadline.
    #[inline]
    pub fn deadline<Q>(&self, key: &Q) -> Option<Time>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.timers.scheduler().deadline(self.find(key)?.0)
    }

    #[inline]
    fn find<Q>(&self, key: &Q) -> Option<(Handle, &Timer<K, V>)>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        self.index.find(self.hash(key), |handle| {
            Some((handle, timer_with_key(&self.timers, handle, key)?))
        })
    }

    #[inline]
    pub(super) fn hash<Q: Hash + ?Sized>(&self, key: &Q) -> KeyHash {
        KeyHash::new(self.hasher.hash_one(key))
    }
}

#[inline]
fn timer_with_key<'a, B: Backend, K: Borrow<Q>, V, Q: Eq + ?Sized>(
    timers: &'a ByHandle<B, Timer<K, V>>,
    handle: Handle,
    key: &Q,
) -> Option<&'a Timer<K, V>> {
    timers
        .scheduler()
        .get(handle)
        .filter(|timer| timer.key.borrow() == key)
}

impl<B: Backend, K, V> Timetable for DelayMap<B, K, V> {
    type Item = (K, V);

    #[inline]
    fn pop_due(&mut self, now: Time) -> Option<Due<(K, V)>> {
        let Due {
            item: timer,
            deadline,
            handle,
        } = self.timers.pop_due(now)?;
        self.index.forget(timer.hash, handle);
        Some(Due {
            item: (timer.key, timer.value),
            deadline,
            handle,
        })
    }

    #[inline]
    fn len(&self) -> usize {
        DelayMap::len(self)
    }

    #[inline]
    fn has_deadlines(&self) -> bool {
        self.timers.has_deadlines()
    }

    fn first_deadline(&mut self) -> Time {
        self.timers.first_deadline()
    }

    fn next_look(&mut self) -> Time {
        self.timers.next_look()
    }

    fn reserve(&mut self, additional: usize) {
        DelayMap::reserve(self, additional);
    }

    fn shrink_to_fit(&mut self) {
        DelayMap::shrink_to_fit(self);
    }

    fn clear(&mut self) {
        DelayMap::clear(self);
    }
}

impl<B: Backend, K, V> Default for DelayMap<B, K, V> {
    fn default() -> Self {
        DelayMap::new()
    }
}

impl<B: Backend, K, V> fmt::Debug for DelayMap<B, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DelayMap")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
