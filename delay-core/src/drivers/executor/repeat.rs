use std::time::Duration;

use crate::{Time, When};

/// How a periodic task repeats. A `Duration` in its place means [`Repeat::fixed_rate`].
///
/// Runs of one task never overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Repeat {
    pub(super) period: Duration,
    pub(super) first: When,
    rule: Rule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    FixedRate(Missed),
    FixedDelay,
}

/// What a fixed-rate task does when a run starts a whole period or more late.
///
/// With a period of 30 s and a stall from 31 s to 125 s, the runs for 60, 90 and 120 s are missed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Missed {
    /// One run stands for them all, and the rhythm is kept: 125, 150, 180 s.
    #[default]
    RunOnce,
    /// Each is run, back to back: 125, 125, 125, 150 s.
    RunAll,
    /// One run stands for them all, and the rhythm starts again from it: 125, 155, 185 s.
    Restart,
}

impl Repeat {
    /// Deadlines are `period` apart, however long a run takes. Missed runs become one.
    pub fn fixed_rate(period: Duration) -> Repeat {
        Repeat::fixed_rate_with(period, Missed::default())
    }

    /// Like [`fixed_rate`](Self::fixed_rate), with a policy for missed runs.
    pub fn fixed_rate_with(period: Duration, missed: Missed) -> Repeat {
        Repeat {
            period,
            first: period.into(),
            rule: Rule::FixedRate(missed),
        }
    }

    /// Each run is due `delay` after the last one ended.
    pub fn fixed_delay(delay: Duration) -> Repeat {
        Repeat {
            period: delay,
            first: delay.into(),
            rule: Rule::FixedDelay,
        }
    }

    /// Sets the first run, which is otherwise one period after the task is scheduled.
    #[must_use]
    pub fn starting(self, first: impl Into<When>) -> Repeat {
        Repeat {
            first: first.into(),
            ..self
        }
    }

    /// The deadline after a run that was due at `deadline`. The period must not be zero.
    pub(super) fn next(&self, deadline: Time, started: Time, ended: Time) -> Time {
        let on_beat = deadline + self.period;
        match self.rule {
            Rule::FixedDelay => ended + self.period,
            Rule::FixedRate(Missed::RunOnce) if on_beat <= started => {
                let late = started.saturating_duration_since(deadline);
                let past_beat = Duration::from_nanos_u128(late.as_nanos() % self.period.as_nanos());
                started - past_beat + self.period
            }
            Rule::FixedRate(Missed::Restart) if on_beat <= started => started + self.period,
            Rule::FixedRate(_) => on_beat,
        }
    }
}

impl From<Duration> for Repeat {
    fn from(period: Duration) -> Repeat {
        Repeat::fixed_rate(period)
    }
}
