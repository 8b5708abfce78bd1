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

use std::collections::BTreeMap;
use std::task::Waker;

use crate::Time;

/// Wakes its wakers when dropped. It must outlive the lock guard: a waker may run any code, and a
/// thread that is woken under the lock only blocks on it.
#[derive(Default)]
pub(super) struct Wakes {
    first: Option<Waker>,
    others: Vec<Waker>,
}

impl Wakes {
    pub fn push(&mut self, waker: Waker) {
        self.others.extend(self.first.replace(waker));
    }

    #[cold]
    fn wake(&mut self) {
        self.first
            .take()
            .into_iter()
            .chain(self.others.drain(..))
            .for_each(Waker::wake);
    }
}

impl Drop for Wakes {
    #[inline]
    fn drop(&mut self) {
        if self.first.is_some() {
            self.wake();
        }
    }
}

/// A place in a [`Line`], kept from the first sleep until its holder leaves.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ticket(u64);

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
    asleep: BTreeMap<Ticket, Waker>,
    tickets_issued: u64,
    turn: Turn,
}

impl Line {
    pub fn new(turn: Turn) -> Line {
        Line {
            alarm: Time::ZERO,
            leader: None,
            asleep: BTreeMap::new(),
            tickets_issued: 0,
            turn,
        }
    }

    /// Counts a leader that has been woken and has not yet come back.
    pub fn len(&self) -> usize {
        self.asleep.len() + usize::from(self.leader.is_some() && self.alarm == Time::ZERO)
    }

    pub fn ticket(&mut self) -> Ticket {
        self.tickets_issued += 1;
        Ticket(self.tickets_issued)
    }

    /// Enters a sleeper that has seen nothing to do before `next`. Returns the time to set its
    /// alarm for: `next` for the leader, and `MAX` for the others.
    pub fn sleep(&mut self, ticket: Ticket, waker: Waker, next: Time) -> Time {
        self.asleep.insert(ticket, waker);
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
        self.leader = Some(ticket);
        self.alarm = Time::ZERO;
        wakes.push(waker);
    }

    pub fn wake_all(&mut self, wakes: &mut Wakes) {
        while let Some((_, waker)) = self.asleep.pop_first() {
            wakes.push(waker);
        }
        self.leader = None;
        self.alarm = Time::ZERO;
    }

    /// Removes a sleeper. If that leaves the others without a leader, and there is something to wait
    /// for, one of them is woken to take over.
    pub fn leave(&mut self, ticket: Ticket, needs_leader: bool, wakes: &mut Wakes) {
        self.asleep.remove(&ticket);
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
