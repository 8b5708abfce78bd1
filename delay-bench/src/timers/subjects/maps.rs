//! Subjects that look timers up by a business key.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::time::Duration;

use delay_wheel::{DelayMap, KeyedDelayStream, Scheduled, Time};
use tokio_util::time::delay_queue;

use super::streams::{Epoch, on_tokio, poll_once};
use super::{Contender, KeyedSubject, Setup};
use crate::timers::script::{Key, Nanos, Script};

/// `DelayMap` on the wheel, and a `HashMap` beside tokio-util's `DelayQueue`, keyed by `N`.
pub fn contenders<N: Name>() -> Vec<Contender> {
    vec![
        Contender::ours::<Map<N>>("DelayMap"),
        on_tokio::<TokioMap<N>>("HashMap+tokio-util", false),
    ]
}

/// `KeyedDelayStream` on the wheel.
pub fn stream<N: Name>() -> Contender {
    on_tokio::<Stream<N>>("KeyedDelayStream", true)
}

/// A type of business key.
pub trait Name: Clone + Eq + Hash + Sized {
    /// The names that the caller has to hand, by key.
    fn table(keys: usize) -> Vec<Self>;
    /// Lends the name of `key` to `borrow`.
    fn with<R>(table: &[Self], key: Key, borrow: impl FnOnce(&Self) -> R) -> R;
}

impl Name for u64 {
    fn table(_: usize) -> Vec<u64> {
        Vec::new()
    }

    #[inline(always)]
    fn with<R>(_: &[u64], key: Key, borrow: impl FnOnce(&u64) -> R) -> R {
        borrow(&key.into())
    }
}

impl Name for String {
    fn table(keys: usize) -> Vec<String> {
        (0..keys).map(|key| format!("session:{key:016x}")).collect()
    }

    #[inline(always)]
    fn with<R>(table: &[String], key: Key, borrow: impl FnOnce(&String) -> R) -> R {
        borrow(&table[key as usize])
    }
}

struct Map<N>(DelayMap<N, Key>);

impl<N: Name> KeyedSubject for Map<N> {
    type Entry = N;

    fn table(script: &Script) -> Vec<N> {
        N::table(script.keys)
    }

    fn create(setup: Setup) -> Self {
        let mut map = DelayMap::new();
        map.reserve(setup.capacity.unwrap_or_default());
        Self(map)
    }

    #[inline(always)]
    fn set(&mut self, names: &mut [N], key: Key, deadline: Nanos) -> bool {
        let name = N::with(names, key, N::clone);
        self.0
            .schedule(name, Time::ZERO, Duration::from_nanos(deadline), key)
            != Scheduled::New
    }

    #[inline(always)]
    fn remove(&mut self, names: &mut [N], key: Key) -> Option<Key> {
        N::with(names, key, |name| self.0.cancel(name))
    }

    #[inline(always)]
    fn pop(&mut self, _: &mut [N], now: Nanos) -> Option<Key> {
        self.0.pop_due(Time::from_nanos(now)).map(|(_, key)| key)
    }

    fn earliest(&mut self) -> Option<Nanos> {
        self.0.peek().map(|(_, deadline)| deadline.as_nanos())
    }
}

struct Stream<N>(KeyedDelayStream<N, Key>, Epoch);

impl<N: Name> KeyedSubject for Stream<N> {
    type Entry = N;

    fn table(script: &Script) -> Vec<N> {
        N::table(script.keys)
    }

    fn create(setup: Setup) -> Self {
        let mut stream = KeyedDelayStream::new();
        stream.reserve(setup.capacity.unwrap_or_default());
        Self(stream, Epoch::now())
    }

    #[inline(always)]
    fn set(&mut self, names: &mut [N], key: Key, deadline: Nanos) -> bool {
        let name = N::with(names, key, N::clone);
        self.0.schedule(name, self.1.instant(deadline), key) != Scheduled::New
    }

    #[inline(always)]
    fn remove(&mut self, names: &mut [N], key: Key) -> Option<Key> {
        N::with(names, key, |name| self.0.cancel(name))
    }

    #[inline(always)]
    fn pop(&mut self, _: &mut [N], _: Nanos) -> Option<Key> {
        poll_once(|context| self.0.poll_due(context)).map(|delivery| delivery.item.1)
    }

    fn earliest(&mut self) -> Option<Nanos> {
        self.0.peek().map(|(_, deadline)| self.1.time(deadline))
    }
}

/// The cache of tokio-util's documentation, with the hasher that `DelayMap` uses in place of
/// std's slower one.
struct TokioMap<N> {
    entries: HashMap<N, (Key, delay_queue::Key), ahash::RandomState>,
    expirations: delay_queue::DelayQueue<N>,
    epoch: Epoch,
}

impl<N: Name> KeyedSubject for TokioMap<N> {
    type Entry = N;

    fn table(script: &Script) -> Vec<N> {
        N::table(script.keys)
    }

    fn create(setup: Setup) -> Self {
        let capacity = setup.capacity.unwrap_or_default();
        Self {
            entries: HashMap::with_capacity_and_hasher(capacity, ahash::RandomState::new()),
            expirations: delay_queue::DelayQueue::with_capacity(capacity),
            epoch: Epoch::now(),
        }
    }

    #[inline(always)]
    fn set(&mut self, names: &mut [N], key: Key, deadline: Nanos) -> bool {
        let deadline = self.epoch.instant(deadline);
        match self.entries.entry(N::with(names, key, N::clone)) {
            Entry::Occupied(mut entry) => {
                entry.get_mut().0 = key;
                self.expirations.reset_at(&entry.get().1, deadline);
                true
            }
            Entry::Vacant(entry) => {
                let timer = self.expirations.insert_at(entry.key().clone(), deadline);
                entry.insert((key, timer));
                false
            }
        }
    }

    #[inline(always)]
    fn remove(&mut self, names: &mut [N], key: Key) -> Option<Key> {
        let (value, timer) = N::with(names, key, |name| self.entries.remove(name))?;
        self.expirations.remove(&timer);
        Some(value)
    }

    #[inline(always)]
    fn pop(&mut self, _: &mut [N], _: Nanos) -> Option<Key> {
        let expired = poll_once(|context| self.expirations.poll_expired(context))??;
        self.entries
            .remove(expired.get_ref())
            .map(|(value, _)| value)
    }

    /// Rounded up to a millisecond.
    fn earliest(&mut self) -> Option<Nanos> {
        Some(
            self.epoch
                .time(self.expirations.deadline(&self.expirations.peek()?)),
        )
    }
}
