//! Many tasks that wait on one side of a queue, woken one at a time.
//!
//! A task may keep its future and stop polling it, so none can be trusted to watch the queue for the
//! others, and waking them all for each item is quadratic. The watch is kept by a relay: a task of
//! our own on their runtime. While the queue needs a look, it wakes one more of them each time that
//! the runtime has had the chance to run the last.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use tokio::runtime;

use crate::Time;
use crate::drivers::alarm::Alarm;
use crate::drivers::clock::Clock;
use crate::drivers::sleepers::{Ticket, Wakes};
use crate::drivers::sync::Lock;

/// All but the relay call it under the queue's lock.
pub(super) struct Crowd {
    runtime: runtime::Id,
    state: Lock<State>,
}

struct State {
    asleep: BTreeMap<Ticket, Waker>,
    /// Counts those that have been woken and have not yet come back.
    members: usize,
    /// When some member must look at the queue. It stays in the past until one has.
    look_at: Time,
    /// When the relay next reads `look_at` by itself, and how to make it do so sooner.
    relay: Option<(Time, Waker)>,
    has_relay: bool,
}

impl Crowd {
    pub fn new(runtime: runtime::Id) -> (Arc<Crowd>, Relay) {
        let state = Lock::new(State {
            asleep: BTreeMap::new(),
            members: 0,
            look_at: Time::MAX,
            relay: None,
            has_relay: true,
        });
        let crowd = Arc::new(Crowd { runtime, state });
        (Arc::clone(&crowd), Relay(crowd))
    }

    pub fn serves(&self, runtime: runtime::Id) -> bool {
        self.runtime == runtime && self.state.lock().has_relay
    }

    pub fn join(&self) {
        self.state.lock().members += 1;
    }

    /// Enters a member that has seen nothing to do before `next`. Fails if the relay has gone, or
    /// is on another runtime than the member now is.
    pub fn sleep(&self, ticket: Ticket, waker: &Waker, next: Time, wakes: &mut Wakes) -> bool {
        let mut state = self.state.lock();
        let is_served = state.has_relay && current_runtime() == Some(self.runtime);
        if is_served {
            state.asleep.insert(ticket, waker.clone());
            state.set_look_at(next, wakes);
        }
        is_served
    }

    pub fn notify(&self, deadline: Time, wakes: &mut Wakes) {
        let mut state = self.state.lock();
        if deadline < state.look_at {
            state.look_now(wakes);
        }
    }

    pub fn wake_all(&self, wakes: &mut Wakes) {
        wakes.take_all(&mut self.state.lock().asleep);
    }

    /// Passes on a wake-up that the member took. Returns whether it was the last member.
    pub fn leave(&self, ticket: Ticket, others_can_go_on: bool, wakes: &mut Wakes) -> bool {
        let mut state = self.state.lock();
        let was_woken = state.asleep.remove(&ticket).is_none();
        state.members -= 1;
        if state.members == 0 {
            state.set_look_at(Time::ZERO, wakes);
        } else if !others_can_go_on {
            state.look_at = Time::MAX;
        } else if was_woken {
            state.look_now(wakes);
        }
        state.members == 0
    }
}

impl State {
    fn set_look_at(&mut self, time: Time, wakes: &mut Wakes) {
        self.look_at = time;
        if let Some((_, relay)) = self.relay.take_if(|(alarm, _)| time < *alarm) {
            wakes.push(relay);
        }
    }

    fn look_now(&mut self, wakes: &mut Wakes) {
        self.set_look_at(Time::ZERO, wakes);
        self.wake_oldest(wakes);
    }

    fn wake_oldest(&mut self, wakes: &mut Wakes) {
        if let Some((_, waker)) = self.asleep.pop_first() {
            wakes.push(waker);
        }
    }
}

pub(super) fn current_runtime() -> Option<runtime::Id> {
    runtime::Handle::try_current()
        .ok()
        .map(|handle| handle.id())
}

/// Keeps a crowd's watch until its last member has left.
pub(super) struct Relay(Arc<Crowd>);

impl Relay {
    /// Must be called outside the queue's lock: a runtime that has shut down drops the relay at once.
    pub fn start(self, clock: Arc<Clock>) {
        tokio::spawn(async move {
            let mut alarm = Alarm::default();
            while poll_fn(|cx| self.poll_needed(&clock, &mut alarm, cx)).await {
                tokio::task::yield_now().await;
                let mut wakes = Wakes::default();
                let mut state = self.0.state.lock();
                if state.look_at <= clock.now() {
                    state.wake_oldest(&mut wakes);
                }
            }
        });
    }

    /// Ready with `true` when a member must look at the queue, and with `false` when none is left.
    fn poll_needed(&self, clock: &Clock, alarm: &mut Alarm, cx: &mut Context<'_>) -> Poll<bool> {
        loop {
            let now = clock.now();
            let mut state = self.0.state.lock();
            let until = match (state.members, state.asleep.len()) {
                (0, _) => return Poll::Ready(false),
                (_, 0) => Time::MAX,
                _ if state.look_at <= now => return Poll::Ready(true),
                _ => state.look_at,
            };
            state.relay = Some((until, cx.waker().clone()));
            drop(state);
            ready!(alarm.poll(clock, now, until, cx));
        }
    }
}

/// If the runtime ends first, the members go on to watch the queue by themselves.
impl Drop for Relay {
    fn drop(&mut self) {
        let mut wakes = Wakes::default();
        let mut state = self.0.state.lock();
        state.has_relay = false;
        wakes.take_all(&mut state.asleep);
    }
}
