//! Drives a scheduler and an ordered map with the same random operations.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::{ORIGINS, at};
use crate::{DelayScheduler, Due, Handle};

/// Runs seeded random operations against an ordered map, and calls `check` after every step.
///
/// Pass the backend's invariant checker as `check`. A failure prints its seed and step.
pub fn check_random_operations<S: DelayScheduler<Item = u64>>(new: fn() -> S, check: impl Fn(&S)) {
    for seed in 2000..2024 {
        let items = if seed % 3 == 0 { 400 } else { 60 };
        run(
            new(),
            seed,
            Shape {
                items,
                steps: items * 5,
            },
            &check,
        );
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// About the most items that are pending at once.
    pub items: usize,
    pub steps: usize,
}

pub(super) fn run<S: DelayScheduler<Item = u64>>(
    scheduler: S,
    seed: u64,
    shape: Shape,
    check: impl Fn(&S),
) {
    let mut rng = Rng::with_seed(seed);
    let now = match rng.u8(..3) {
        0 => ORIGINS[rng.usize(..ORIGINS.len())],
        1 => (u64::MAX >> rng.u32(..64)).saturating_sub(rng.u64(..1000)),
        _ => rng.u64(..),
    };
    let mut run = Run {
        scheduler,
        rng,
        seed,
        step: 0,
        now,
        delay_bits: 0,
        model: BTreeMap::new(),
        issued: Vec::new(),
    };
    let mut growing = true;
    while run.step < shape.steps {
        if run.step.is_multiple_of(shape.items * 2) {
            run.delay_bits = run.rng.u32(10..50);
        }
        growing = run.model.is_empty() || (growing && run.model.len() < shape.items);
        run.step(shape, growing);
        assert_eq!(run.scheduler.len(), run.model.len());
        check(&run.scheduler);
        run.step += 1;
    }
    while !run.model.is_empty() {
        run.pop(u64::MAX);
        check(&run.scheduler);
    }
}

/// A deadline, then the step that set it.
type Key = (u64, usize);

struct Run<S> {
    scheduler: S,
    rng: Rng,
    seed: u64,
    step: usize,
    now: u64,
    /// Most delays are under two to this power, so that items crowd together.
    delay_bits: u32,
    /// Each pending item, which is its own index in `issued`.
    model: BTreeMap<Key, u64>,
    /// Every handle so far, with the key that it last had.
    issued: Vec<(Handle, Key)>,
}

impl<S: DelayScheduler<Item = u64>> Run<S> {
    fn step(&mut self, shape: Shape, growing: bool) {
        if growing && self.rng.u8(..10) < 7 {
            return self.schedule();
        }
        if self.rng.usize(..shape.items * 2) == 0 {
            return self.upset();
        }
        match self.rng.u8(..20) {
            0..2 => self.schedule(),
            2..6 => self.cancel(),
            6..10 => self.reschedule(),
            10..13 => {
                self.now = self
                    .now
                    .saturating_add(self.rng.u64(..1 << self.delay_bits) / shape.items as u64 * 4)
            }
            // Peeking sorts early in some backends, so half of the runs go without.
            13 if self.seed.is_multiple_of(2) => self.peek(),
            _ => self.pop(self.now),
        }
    }

    /// Something rare that affects every item.
    fn upset(&mut self) {
        let jump = self.rng.u64(..) >> self.rng.u32(8..64);
        match self.rng.u8(..8) {
            0 => {
                self.scheduler.clear();
                self.model.clear();
            }
            1 | 2 => self.scheduler.shrink_to_fit(),
            3 => self.scheduler.reserve(100),
            4 | 5 => self.now = self.now.saturating_add(jump),
            _ => self.now = self.now.saturating_sub(jump),
        }
    }

    fn random_key(&mut self) -> Key {
        let deadline = match self.rng.u8(..16) {
            0 => self
                .now
                .saturating_add(self.rng.u64(..) >> self.rng.u32(..64)),
            1 => self
                .now
                .saturating_sub(self.rng.u64(..) >> self.rng.u32(20..64)),
            2 | 3 => self
                .random_item()
                .map_or(self.now, |item| self.issued[item].1.0),
            4 => self.now.saturating_add(1 << self.delay_bits),
            _ => self
                .now
                .saturating_add(self.rng.u64(..1 << self.delay_bits)),
        };
        (deadline, self.step)
    }

    /// Often the first or a recent item, which are pending; otherwise any, which may be stale.
    fn random_item(&mut self) -> Option<usize> {
        let last = self.issued.len().checked_sub(1)?;
        Some(match (self.rng.u8(..4), self.model.first_key_value()) {
            (0, Some((_, &first))) => first as usize,
            (1, _) => self.rng.usize(..=last),
            _ => last - self.rng.usize(..=last.min(self.model.len())),
        })
    }

    fn schedule(&mut self) {
        let (key, item) = (self.random_key(), self.issued.len() as u64);
        self.issued
            .push((self.scheduler.schedule(at(key.0), item), key));
        self.model.insert(key, item);
    }

    fn cancel(&mut self) {
        let Some(item) = self.random_item() else {
            return;
        };
        let (handle, key) = self.issued[item];
        let expected = self.model.remove(&key);
        assert_eq!(self.scheduler.deadline(handle), expected.map(|_| at(key.0)));
        assert_eq!(self.scheduler.cancel(handle), expected);
    }

    fn reschedule(&mut self) {
        let Some(item) = self.random_item() else {
            return;
        };
        let ((handle, old_key), key) = (self.issued[item], self.random_key());
        let pending = self.model.remove(&old_key);
        assert_eq!(
            self.scheduler.reschedule(handle, at(key.0)),
            pending.is_some()
        );
        self.model.extend(pending.map(|item| (key, item)));
        self.issued[item].1 = key;
    }

    fn first(&self) -> Option<Due<u64>> {
        let (&(deadline, _), &item) = self.model.first_key_value()?;
        Some(Due {
            item,
            deadline: at(deadline),
            handle: self.issued[item as usize].0,
        })
    }

    fn peek(&mut self) {
        assert_eq!(
            self.scheduler.peek(),
            self.first().map(|due| (due.handle, due.deadline))
        );
    }

    fn pop(&mut self, now: u64) {
        let expected = self.first().filter(|due| due.deadline <= at(now));
        assert_eq!(self.scheduler.pop_due(at(now)), expected);
        if expected.is_some() {
            self.model.pop_first();
        }
        let (wakeup, first) = (
            self.scheduler.next_wakeup(),
            self.first().map(|due| due.deadline),
        );
        assert!(
            wakeup.is_some() == first.is_some() && wakeup <= first,
            "wake-up {wakeup:?} for deadline {first:?}"
        );
        assert!(
            expected.is_some() || wakeup.is_none_or(|wakeup| wakeup > at(now)),
            "a sleeper would spin"
        );
    }
}

impl<S> Drop for Run<S> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("with seed {}, at step {}", self.seed, self.step);
        }
    }
}
