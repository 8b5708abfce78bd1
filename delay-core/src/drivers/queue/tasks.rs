//! The tasks that wait on one side of a queue. A few each watch it alone; more form a [`Crowd`].

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Waker;

use super::crowd::{Crowd, Relay, current_runtime};
use crate::Time;
use crate::drivers::clock::Clock;
use crate::drivers::sleepers::{Ticket, Wakes};

/// Up to this many, waking them all costs no more than a relay.
const MOST_ALONE: usize = 4;

#[derive(Default)]
pub(super) struct Tasks {
    /// Those that watch alone and are asleep, with their alarms.
    asleep: BTreeMap<Ticket, (Time, Waker)>,
    /// None of those alarms is later.
    last_alarm: Time,
    alone: usize,
    /// One for each runtime.
    crowds: Vec<Arc<Crowd>>,
    last_ticket: Ticket,
}

/// One task's place, kept from its first sleep until it leaves.
pub(super) struct TaskPlace {
    ticket: Ticket,
    crowd: Option<Arc<Crowd>>,
    /// The relay of a crowd that this task has founded, until it is started.
    pub relay: Option<Relay>,
    /// Only once, or on a runtime that has shut down it would found crowds for ever.
    may_found: bool,
}

impl Tasks {
    pub fn join(&mut self) -> TaskPlace {
        self.alone += 1;
        TaskPlace {
            ticket: self.last_ticket.advance(),
            crowd: None,
            relay: None,
            may_found: true,
        }
    }

    /// Moves a task that watches alone into its runtime's crowd, if there is one or should be.
    fn gather(&mut self, place: &mut TaskPlace) {
        if self.alone <= MOST_ALONE && self.crowds.is_empty() {
            return;
        }
        let Some(runtime) = current_runtime() else {
            return;
        };
        let crowd = match self.crowds.iter().find(|crowd| crowd.serves(runtime)) {
            Some(crowd) => Arc::clone(crowd),
            None if place.may_found && self.alone > MOST_ALONE => {
                let (crowd, relay) = Crowd::new(runtime);
                self.crowds.push(Arc::clone(&crowd));
                (place.relay, place.may_found) = (Some(relay), false);
                crowd
            }
            None => return,
        };
        self.asleep.remove(&place.ticket);
        self.alone -= 1;
        crowd.join();
        place.crowd = Some(crowd);
    }

    /// Enters a task that has seen nothing to do before `next`. Returns the time to set its alarm for.
    pub fn sleep(
        &mut self,
        place: &mut TaskPlace,
        clock: &Clock,
        waker: &Waker,
        next: Time,
        wakes: &mut Wakes,
    ) -> Time {
        // A test that steps its clock counts the sleepers on it, and may not run its runtime.
        if place.crowd.is_none() && clock.as_manual().is_none() {
            self.gather(place);
        }
        if let Some(crowd) = &place.crowd {
            if crowd.sleep(place.ticket, waker, next, wakes) {
                return Time::MAX;
            }
            self.leave(place, true, wakes);
            place.crowd = None;
            self.alone += 1;
        }
        self.asleep.insert(place.ticket, (next, waker.clone()));
        self.last_alarm = self.last_alarm.max(next);
        next
    }

    pub fn leave(&mut self, place: &TaskPlace, others_can_go_on: bool, wakes: &mut Wakes) {
        let Some(crowd) = &place.crowd else {
            self.asleep.remove(&place.ticket);
            self.alone -= 1;
            return;
        };
        if crowd.leave(place.ticket, others_can_go_on, wakes) {
            self.crowds.retain(|other| !Arc::ptr_eq(other, crowd));
        }
    }

    #[inline]
    pub fn notify(&mut self, deadline: Time, wakes: &mut Wakes) {
        if deadline < self.last_alarm {
            self.wake_alarms_after(deadline, wakes);
        }
        for crowd in &self.crowds {
            crowd.notify(deadline, wakes);
        }
    }

    pub fn wake_all(&mut self, wakes: &mut Wakes) {
        // An alarm at zero has rung.
        self.wake_alarms_after(Time::ZERO, wakes);
        for crowd in &self.crowds {
            crowd.wake_all(wakes);
        }
    }

    #[cold]
    fn wake_alarms_after(&mut self, time: Time, wakes: &mut Wakes) {
        for (_, (_, waker)) in self.asleep.extract_if(.., |_, (alarm, _)| time < *alarm) {
            wakes.push(waker);
        }
        self.last_alarm = if self.asleep.is_empty() {
            Time::ZERO
        } else {
            time
        };
    }
}
