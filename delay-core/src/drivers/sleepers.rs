//! Who sleeps, who keeps the time, and who is woken by a change.
//!
//! Of the sleepers in a line only one, the leader, sets an alarm. With consumers A and B:
//!
//! 1. An item is due at 10 s. A sleeps as the leader until then, and B sleeps with no alarm.
//! 2. One is scheduled for 20 s. That is not before the alarm, so nobody wakes.
//! 3. One is scheduled for 1 s. A is woken, looks again, and sleeps until 1 s.
//! 4. A takes that item and leaves. It hands over: B is woken, and sleeps until 10 s.
//!
//! The invariant: while a line has sleepers and something to wait for, it has a leader, which has
//! either been woken or has an alarm in time for it.
//!
//! The wake-up of step 4 is saved if B, as the deputy, has already set an alarm for 10 s.

use std::collections::BTreeMap;
use std::task::Waker;

use crate::Time;

/// Wakes its wakers, in order, when dropped. It must outlive the lock guard: a waker may run any
/// code, and a thread that is woken under the lock only blocks on it.
#[derive(Default)]
pub(super) struct Wakes {
    others: Vec<Waker>,
    last: Option<Waker>,
}

impl Wakes {
    pub fn push(&mut self, waker: Waker) {
        self.others.extend(self.last.replace(waker));
    }

    /// Empties `sleepers`, in order.
    pub fn take_all<K: Ord>(&mut self, sleepers: &mut BTreeMap<K, Waker>) {
        while let Some((_, waker)) = sleepers.pop_first() {
            self.push(waker);
        }
    }

    #[cold]
    fn wake(&mut self) {
        self.others
            .drain(..)
            .chain(self.last.take())
            .for_each(Waker::wake);
    }
}

impl Drop for Wakes {
    #[inline]
    fn drop(&mut self) {
        if self.last.is_some() {
            self.wake();
        }
    }
}

/// A place in a [`Line`], kept from the first sleep until its holder leaves.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(u64);

impl Ticket {
    /// Becomes the next ticket, and returns it.
    pub fn advance(&mut self) -> Ticket {
        self.0 += 1;
        *self
    }
}

/// Which sleeper becomes the leader.
#[derive(Clone, Copy)]
pub(super) enum Turn {
    /// Fair.
    Oldest,
    /// Leaves spare workers undisturbed, so that they can retire.
    Newest,
}

pub(super) struct Line {
    /// A deadline before this must wake someone. It is `ZERO` when there is nobody to wake or the
    /// leader is already woken, and `MAX` when nobody has an alarm.
    alarm: Time,
    leader: Option<Ticket>,
    /// A sleeper other than the leader, and the alarm that it has set.
    deputy: Option<(Ticket, Time)>,
    asleep: BTreeMap<Ticket, Waker>,
    last_ticket: Ticket,
    turn: Turn,
}

impl Line {
    pub fn new(turn: Turn) -> Line {
        Line {
            alarm: Time::ZERO,
            leader: None,
            deputy: None,
            asleep: BTreeMap::new(),
            last_ticket: Ticket::default(),
            turn,
        }
    }

    pub fn ticket(&mut self) -> Ticket {
        self.last_ticket.advance()
    }

    /// Enters a sleeper that has seen nothing to do before `next`. Returns the time to set its
    /// alarm for: `next` for the leader, and `MAX` for the others.
    pub fn sleep(&mut self, ticket: Ticket, waker: Waker, next: Time) -> Time {
        self.asleep.insert(ticket, waker);
        self.dismiss_deputy(ticket);
        let leader_is_waking = self.alarm == Time::ZERO;
        let leads = self.leader.is_none_or(|leader| leader == ticket)
            || next < self.alarm
            || (leader_is_waking && next < Time::MAX);
        if !leads {
            return Time::MAX;
        }
        self.leader = (next < Time::MAX).then_some(ticket);
        self.alarm = next;
        next
    }

    pub fn has_deputy(&self) -> bool {
        self.deputy.is_some()
    }

    /// Notes that a sleeper that does not lead sets an alarm all the same.
    pub fn deputize(&mut self, ticket: Ticket, alarm: Time) {
        self.deputy = Some((ticket, alarm));
    }

    /// If `leaving` leads, and the deputy's alarm is in time for `next`, the deputy takes over asleep.
    pub fn hand_to_deputy(&mut self, leaving: Ticket, next: impl FnOnce() -> Time) {
        if self.leader == Some(leaving)
            && let Some((deputy, alarm)) = self.deputy.take_if(|(_, alarm)| *alarm <= next())
        {
            (self.leader, self.alarm) = (Some(deputy), alarm);
        }
    }

    fn dismiss_deputy(&mut self, ticket: Ticket) {
        self.deputy.take_if(|(deputy, _)| *deputy == ticket);
    }

    /// Makes sure that some sleeper looks again by `deadline`.
    #[inline]
    pub fn notify(&mut self, deadline: Time, wakes: &mut Wakes) {
        if deadline < self.alarm {
            self.wake_leader(wakes);
        }
    }

    #[cold]
    fn wake_leader(&mut self, wakes: &mut Wakes) {
        let woken = match (self.leader, self.turn) {
            (Some(leader), _) => self.asleep.remove_entry(&leader),
            (None, Turn::Oldest) => self.asleep.pop_first(),
            (None, Turn::Newest) => self.asleep.pop_last(),
        };
        let (ticket, waker) = woken.expect("an alarm is set only while someone sleeps");
        self.dismiss_deputy(ticket);
        self.leader = Some(ticket);
        self.alarm = Time::ZERO;
        wakes.push(waker);
    }

    pub fn wake_all(&mut self, wakes: &mut Wakes) {
        wakes.take_all(&mut self.asleep);
        (self.leader, self.deputy) = (None, None);
        self.alarm = Time::ZERO;
    }

    /// Removes a sleeper. If that leaves the others without a leader, and there is something to wait
    /// for, one of them is woken to take over.
    pub fn leave(&mut self, ticket: Ticket, needs_leader: bool, wakes: &mut Wakes) {
        self.asleep.remove(&ticket);
        self.dismiss_deputy(ticket);
        if self.leader.is_some_and(|leader| leader != ticket) {
            return;
        }
        self.leader = None;
        self.alarm = if self.asleep.is_empty() {
            Time::ZERO
        } else {
            Time::MAX
        };
        if needs_leader {
            self.notify(Time::ZERO, wakes);
        }
    }
}
