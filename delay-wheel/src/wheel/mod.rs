//! How a timer travels through the wheel.
//!
//! With the cursor at 0, schedule A at 3.3 ms, B at 3.2 ms and C at 5 s. A and B are filed, unsorted,
//! in one level-0 bucket, and C on level 1. `pop_due(3 ms)` sees that no bucket's bound has come, and
//! only moves the cursor. `pop_due(3.25 ms)` opens the first bucket, sorts A and B into the ready
//! run, and returns B; A waits there for its own nanosecond. At 5 s C's bucket is opened likewise.
//! Had that bucket been crowded, it would have been spread over level 0 as the cursor came near.

mod filing;
mod turning;

use std::fmt;

use delay_core::slots::SlotId;
use delay_core::{DelayScheduler, Due, Handle, Time};

use self::filing::TOMBSTONES_PER_TIMER;
use crate::few::{FEW, Few};
use crate::levels::Levels;
use crate::ready::Ready;
use crate::timer::{Location, Place, Timer, Timers, visit};

/// A scheduler on a hierarchical timing wheel.
///
/// Every operation takes constant time on average, except that deadlines in the past go through a
/// heap. The wheel's tick is never visible: items come in exact order, to the nanosecond.
pub struct Wheel<T> {
    timers: Timers<T>,
    few: Few,
    levels: Levels,
    ready: Ready,
    /// The timers being cascaded.
    in_transit: Vec<SlotId>,
    scheduled: u64,
}

impl<T> Wheel<T> {
    /// An empty wheel, which allocates nothing.
    pub fn new() -> Self {
        Wheel {
            timers: Timers::new(),
            few: Few::default(),
            levels: Levels::starting_at(0),
            ready: Ready::default(),
            in_transit: Vec::new(),
            scheduled: 0,
        }
    }

    #[inline]
    fn next_order(&mut self) -> u64 {
        self.scheduled += 1;
        self.scheduled
    }

    #[inline]
    fn is_small(&self) -> bool {
        self.timers.peak() <= FEW
    }
}

impl<T> DelayScheduler for Wheel<T> {
    type Item = T;

    #[inline(always)]
    fn schedule(&mut self, deadline: Time, item: T) -> Handle {
        let (deadline, order) = (deadline.as_nanos(), self.next_order());
        let place = self.file(deadline, order, self.timers.next_id());
        self.timers
            .insert(
                Timer {
                    deadline,
                    order,
                    place,
                },
                item,
            )
            .1
    }

    #[inline(always)]
    fn cancel(&mut self, handle: Handle) -> Option<T> {
        let id = self.timers.find(handle)?;
        let (_, timer, item) = self.timers.remove(id);
        self.unfile(id, timer.place);
        Some(item)
    }

    #[inline(always)]
    fn reschedule(&mut self, handle: Handle, deadline: Time) -> bool {
        let Some(id) = self.timers.find(handle) else {
            return false;
        };
        let (deadline, order) = (deadline.as_nanos(), self.next_order());
        let timer = self.timers.meta_mut(id);
        let old = *timer;
        (timer.deadline, timer.order) = (deadline, order);
        // A postponed timer is filed again when its old bucket comes up: once, however often it moved.
        if deadline < old.deadline || !matches!(old.place.location(), Location::Bucket(_)) {
            self.unfile(id, old.place);
            self.timers.meta_mut(id).place = self.file(deadline, order, id);
        }
        true
    }

    #[inline(always)]
    fn pop_due(&mut self, now: Time) -> Option<Due<T>> {
        let now = now.as_nanos();
        let id = match self.ready.obvious_first(&self.timers) {
            Some((id, timer)) if timer.deadline < self.levels.bound() => {
                if timer.deadline > now {
                    self.advance(now);
                    return None;
                }
                self.ready.pop_run(&self.timers);
                id
            }
            _ => self.unfile_due(now)?,
        };
        let (handle, timer, item) = self.timers.remove(id);
        Some(Due {
            item,
            deadline: Time::from_nanos(timer.deadline),
            handle,
        })
    }

    #[inline]
    fn peek(&mut self) -> Option<(Handle, Time)> {
        let (id, deadline) = if self.is_small() {
            self.few.first(&self.timers)?
        } else {
            self.settle(usize::MAX)
                .map(|(id, timer)| (id, timer.deadline))?
        };
        Some((self.timers.handle(id), Time::from_nanos(deadline)))
    }

    #[inline]
    fn next_wakeup(&mut self) -> Option<Time> {
        if self.is_small() {
            return self.peek().map(|(_, deadline)| deadline);
        }
        let ready = self
            .ready
            .first(&self.timers)
            .map_or(u64::MAX, |(_, timer)| timer.deadline);
        (!self.is_empty()).then(|| Time::from_nanos(ready.min(self.levels.bound())))
    }

    #[inline]
    fn len(&self) -> usize {
        self.timers.len()
    }

    fn clear(&mut self) {
        self.few = Few::default();
        self.levels.clear();
        self.ready.clear();
        self.timers.clear();
    }

    #[inline]
    fn get(&self, handle: Handle) -> Option<&T> {
        self.timers.get(handle)
    }

    #[inline]
    fn get_mut(&mut self, handle: Handle) -> Option<&mut T> {
        self.timers.get_mut(handle)
    }

    #[inline]
    fn deadline(&self, handle: Handle) -> Option<Time> {
        Some(Time::from_nanos(
            self.timers.meta(self.timers.find(handle)?).deadline,
        ))
    }

    fn iter(&self) -> impl Iterator<Item = (Handle, Time, &T)> {
        self.timers
            .iter()
            .map(|(handle, timer, item)| (handle, Time::from_nanos(timer.deadline), item))
    }

    fn reserve(&mut self, additional: usize) {
        self.timers.reserve(additional);
        let timers = self.len() + additional;
        if timers > FEW {
            self.levels.reserve(timers * (1 + TOMBSTONES_PER_TIMER));
        }
    }

    fn shrink_to_fit(&mut self) {
        let mut timers = std::mem::take(&mut self.timers);
        timers.shrink_to_fit();
        let ids: Vec<SlotId> = timers.metas().map(|(id, _)| id).collect();
        let deadlines = ids.iter().map(|&id| timers.meta(id).deadline);
        let levels = Levels::starting_at(deadlines.fold(self.levels.cursor(), u64::min));
        *self = Wheel {
            timers,
            levels,
            scheduled: self.scheduled,
            ..Wheel::new()
        };
        if self.is_small() {
            visit(&mut self.timers, &ids, |id, timer| {
                timer.place = Place::UNLISTED;
                self.few.add(id, timer.deadline);
            });
        } else {
            self.list_each(ids);
        }
    }
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Wheel<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wheel")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(wheel: &Wheel<u64>) {
        if wheel.is_small() {
            assert!(
                wheel
                    .timers
                    .metas()
                    .all(|(_, timer)| { timer.place } == Place::UNLISTED)
            );
            return assert!(
                wheel.levels.check().is_empty() && wheel.ready.ids(&wheel.timers).count() == 0
            );
        }
        wheel.ready.check(&wheel.timers);
        let filed = wheel.levels.check();
        assert_eq!(
            filed.len() + wheel.ready.ids(&wheel.timers).count(),
            wheel.len()
        );
        for (id, place, bound) in filed {
            let timer = *wheel.timers.meta(id);
            assert!({ timer.place } == place && timer.deadline >= bound);
        }
    }

    #[test]
    fn invariants_hold_after_every_step() {
        delay_core::conformance::check_random_operations(Wheel::new, check);
    }
}
