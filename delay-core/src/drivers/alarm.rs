use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::runtime;
use tokio::time::Sleep;

use super::clock::Clock;
use super::manual_clock::ManualAlarm;
use crate::Time;

/// tokio adds to a deadline without checking for overflow, so a longer wait is several sleeps.
const LONGEST_SLEEP: Duration = Duration::from_secs(365 * 24 * 3600);

/// Wakes a task at a time, with one tokio timer that is made on first use and then reused.
#[derive(Default)]
pub(super) struct Alarm {
    sleep: Option<Pin<Box<Sleep>>>,
    /// Where `sleep` was made. It rings only while that runtime runs, and its owner may move on.
    runtime: Option<runtime::Id>,
    /// The `until` that `sleep` was set for, or `None` once it has rung.
    set_for: Option<Time>,
    manual: Option<ManualAlarm>,
}

impl Alarm {
    /// Ready when the caller should read the clock again: at `until`, or partway to a far one.
    pub fn poll(
        &mut self,
        clock: &Clock,
        now: Time,
        until: Time,
        cx: &mut Context<'_>,
    ) -> Poll<()> {
        if let Some(clock) = clock.as_manual() {
            self.manual = clock.set_alarm(until, cx.waker().clone());
            return if self.manual.is_some() {
                Poll::Pending
            } else {
                Poll::Ready(())
            };
        }
        if until == Time::MAX {
            return Poll::Pending;
        }
        let runtime = Some(runtime::Handle::current().id());
        if self.runtime != runtime {
            (self.sleep, self.runtime) = (None, runtime);
        }
        let deadline = || clock.instant_of(until.min(now + LONGEST_SLEEP)).into();
        let sleep = match &mut self.sleep {
            Some(sleep) if self.set_for == Some(until) => sleep,
            Some(sleep) => {
                sleep.as_mut().reset(deadline());
                sleep
            }
            unset => unset.insert(Box::pin(tokio::time::sleep_until(deadline()))),
        };
        let rung = sleep.as_mut().poll(cx);
        self.set_for = rung.is_pending().then_some(until);
        rung
    }
}
