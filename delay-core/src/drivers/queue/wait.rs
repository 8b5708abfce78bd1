//! Repeats a step under the lock until it succeeds, sleeping in between: on a thread or in a task.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use super::ScheduleError;
use super::state::{Locked, Shared, State};
#[cfg(feature = "tokio")]
use super::tasks::TaskPlace;
use super::waiters::{Waiters, WantedKey};
use crate::Time;
use crate::drivers::sleepers::Ticket;
use crate::drivers::sync::Parker;
use crate::drivers::timetable::Timetable;

/// What a caller waits for.
#[derive(Clone, Copy)]
pub(super) enum Want {
    /// To take a due item.
    Item,
    /// To learn that an item is due. It pops nothing, so a backend's estimate would not move on.
    Signal,
    /// To schedule on a full queue.
    Room,
}

impl Want {
    fn waiters<S>(self, state: &mut State<S>) -> &mut Waiters {
        match self {
            Want::Item | Want::Signal => &mut state.consumers,
            Want::Room => &mut state.producers,
        }
    }
}

/// Who waits and, from its first sleep until it leaves, where.
enum Place {
    Thread(Option<Ticket>),
    #[cfg(feature = "tokio")]
    Task(Option<TaskPlace>),
}

impl Place {
    #[inline]
    fn is_taken(&self) -> bool {
        match self {
            Place::Thread(ticket) => ticket.is_some(),
            #[cfg(feature = "tokio")]
            Place::Task(place) => place.is_some(),
        }
    }
}

impl<S: Timetable> Shared<S> {
    /// Blocks until `attempt` gives a result, or returns `None` after `timeout`.
    #[inline]
    pub fn block_on<R>(
        &self,
        want: Want,
        timeout: Duration,
        mut attempt: impl FnMut(&mut Locked<'_, S>) -> Option<R>,
    ) -> Option<R> {
        let mut wait = Wait::new(self, want, Place::Thread(None));
        let mut parker = None;
        let mut give_up = (timeout == Duration::MAX).then_some(Time::MAX);
        loop {
            let waker = || Arc::clone(parker.get_or_insert_with(Parker::current)).into();
            let until = match wait.step(&mut attempt, waker) {
                Break(result) => return Some(result),
                Continue(until) => until,
            };
            let give_up = *give_up.get_or_insert_with(|| self.clock.now() + timeout);
            if give_up < Time::MAX && give_up <= self.clock.now() {
                return None;
            }
            self.clock.sleep(
                parker.get_or_insert_with(Parker::current),
                until.min(give_up),
            );
        }
    }

    /// Waits until `attempt` gives a result. Nothing is held between polls but a place in line.
    #[cfg(feature = "tokio")]
    pub async fn wait_for<R>(
        &self,
        want: Want,
        mut attempt: impl FnMut(&mut Locked<'_, S>) -> Option<R>,
    ) -> R {
        use std::task::{Poll, ready};

        let mut wait = Wait::new(self, want, Place::Task(None));
        let mut alarm = crate::drivers::alarm::Alarm::default();
        std::future::poll_fn(|cx| {
            let budget = ready!(tokio::task::coop::poll_proceed(cx));
            loop {
                match wait.step(&mut attempt, || cx.waker().clone()) {
                    Break(result) => {
                        budget.made_progress();
                        return Poll::Ready(result);
                    }
                    Continue(until) => ready!(alarm.poll(&self.clock, self.clock.now(), until, cx)),
                }
            }
        })
        .await
    }

    /// Offers `item` to `schedule` until the queue is no longer full, for at most `timeout`.
    pub fn block_for_room<T, R>(
        &self,
        item: T,
        timeout: Duration,
        mut schedule: impl FnMut(&mut Locked<'_, S>, T) -> Result<R, ScheduleError<T>>,
    ) -> Result<R, ScheduleError<T>> {
        let mut held = Some(item);
        self.block_on(Want::Room, timeout, |locked| {
            offer(&mut held, |item| schedule(locked, item))
        })
        .unwrap_or_else(|| Err(ScheduleError::Full(held.expect("a refused item is held"))))
    }

    /// Offers `item` to `schedule` until the queue is no longer full.
    #[cfg(feature = "tokio")]
    pub async fn wait_for_room<T, R>(
        &self,
        item: T,
        mut schedule: impl FnMut(&mut Locked<'_, S>, T) -> Result<R, ScheduleError<T>>,
    ) -> Result<R, ScheduleError<T>> {
        let mut held = Some(item);
        self.wait_for(Want::Room, |locked| {
            offer(&mut held, |item| schedule(locked, item))
        })
        .await
    }
}

/// Returns `None`, and holds the item again, if the queue is full.
fn offer<T, R>(
    held: &mut Option<T>,
    schedule: impl FnOnce(T) -> Result<R, ScheduleError<T>>,
) -> Option<Result<R, ScheduleError<T>>> {
    match schedule(held.take()?) {
        Err(ScheduleError::Full(item)) => {
            *held = Some(item);
            None
        }
        outcome => Some(outcome),
    }
}

/// One call's wait. However it ends, it leaves its line, so a wake-up that it took is passed on.
struct Wait<'a, S: Timetable> {
    shared: &'a Shared<S>,
    want: Want,
    place: Place,
    wanted_key: Option<WantedKey>,
    /// Outlives the clones that are dropped under the lock. Dropping a task's last waker may drop
    /// the task, and with it anything that uses the queue.
    waker: Option<Waker>,
}

impl<'a, S: Timetable> Wait<'a, S> {
    #[inline]
    fn new(shared: &'a Shared<S>, want: Want, place: Place) -> Self {
        Wait {
            shared,
            want,
            place,
            wanted_key: None,
            waker: None,
        }
    }

    /// Gives the result, or joins the line under the same lock and gives the time to sleep until.
    #[inline]
    fn step<R>(
        &mut self,
        attempt: &mut impl FnMut(&mut Locked<'_, S>) -> Option<R>,
        waker: impl FnOnce() -> Waker,
    ) -> ControlFlow<R, Time> {
        let mut locked = self.shared.lock();
        self.withdraw_key(&mut locked.state);
        let Some(result) = attempt(&mut locked) else {
            let waker = waker();
            self.wanted_key = locked
                .refused_key
                .map(|hash| locked.state.wanted_keys.add(hash, waker.clone()));
            let until = self.join_line(&mut locked, &waker);
            drop(locked);
            #[cfg(feature = "tokio")]
            if let Place::Task(Some(place)) = &mut self.place
                && let Some(relay) = place.relay.take()
            {
                relay.start(Arc::clone(&self.shared.clock));
            }
            self.waker = Some(waker);
            return Continue(until);
        };
        if self.place.is_taken() {
            self.leave_line(&mut locked);
        }
        Break(result)
    }

    #[inline]
    fn withdraw_key(&mut self, state: &mut State<S>) {
        if let Some(entry) = self.wanted_key.take() {
            state.wanted_keys.remove(entry);
        }
    }

    fn join_line(&mut self, locked: &mut Locked<'_, S>, waker: &Waker) -> Time {
        let (state, clock) = (&mut *locked.state, &self.shared.clock);
        let next = match self.want {
            Want::Item => state.timers.next_look(),
            Want::Signal => state.timers.first_deadline(),
            Want::Room => Time::MAX,
        };
        match &mut self.place {
            Place::Thread(ticket) => {
                let next = state.pace.wakeup(clock, state.last_read, next);
                let line = &mut self.want.waiters(state).threads;
                let ticket = *ticket.get_or_insert_with(|| line.ticket());
                line.sleep(ticket, waker.clone(), next)
            }
            // tokio's timer already ticks no faster than the pace.
            #[cfg(feature = "tokio")]
            Place::Task(place) => {
                let tasks = &mut self.want.waiters(state).tasks;
                let place = place.get_or_insert_with(|| tasks.join());
                tasks.sleep(place, clock, waker, next, &mut locked.wakes)
            }
        }
    }

    fn leave_line(&mut self, locked: &mut Locked<'_, S>) {
        let others_can_go_on = match self.want {
            Want::Item | Want::Signal => locked.state.timers.has_deadlines(),
            Want::Room => locked.has_room_for(1),
        };
        let (waiters, wakes) = (self.want.waiters(&mut locked.state), &mut locked.wakes);
        match &mut self.place {
            Place::Thread(ticket) => {
                if let Some(ticket) = ticket.take() {
                    waiters.threads.leave(ticket, others_can_go_on, wakes);
                }
            }
            #[cfg(feature = "tokio")]
            Place::Task(place) => {
                if let Some(place) = place.take() {
                    waiters.tasks.leave(&place, others_can_go_on, wakes);
                }
            }
        }
    }
}

impl<S: Timetable> Drop for Wait<'_, S> {
    #[inline]
    fn drop(&mut self) {
        if self.place.is_taken() {
            let mut locked = self.shared.lock();
            self.withdraw_key(&mut locked.state);
            self.leave_line(&mut locked);
        }
    }
}
