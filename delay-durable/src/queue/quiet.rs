//! Quiet hours: a group's rules, the deadlines that follow from them, and re-timing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use delay_calendar::QuietHours;
use serde::{Deserialize, Serialize};

use super::{Queue, Shared};
use crate::message::check_name;
use crate::store::{Retime, Retimed, Rules, Times, Timing};
use crate::{Error, Result, Timestamp, When, lock};

/// A group's quiet hours, and how its held messages are let go. [`QuietHours`] converts to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quiet {
    /// When nothing is delivered.
    pub hours: QuietHours,
    /// Each held message is due at a random time within this long after the window ends, and before
    /// the next one starts. With zero, all are due as it ends, in the order of scheduling.
    pub spread: Duration,
}

impl From<QuietHours> for Quiet {
    fn from(hours: QuietHours) -> Self {
        Self {
            hours,
            spread: Duration::ZERO,
        }
    }
}

/// The stored form of [`Quiet`], as JSON.
#[derive(Serialize, Deserialize)]
struct StoredQuiet {
    hours: String,
    spread_ms: u64,
}

impl Quiet {
    fn encode(&self) -> Vec<u8> {
        let spread_ms = (Timestamp::EPOCH + self.spread).as_millis();
        serde_json::to_vec(&StoredQuiet {
            hours: self.hours.to_string(),
            spread_ms,
        })
        .expect("plain fields")
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        let unreadable = |cause: String| Error::Corrupt(format!("unreadable quiet hours: {cause}"));
        let stored: StoredQuiet =
            serde_json::from_slice(bytes).map_err(|error| unreadable(error.to_string()))?;
        let hours = stored
            .hours
            .parse::<QuietHours>()
            .map_err(|error| unreadable(error.to_string()))?;
        Ok(Self {
            hours,
            spread: Duration::from_millis(stored.spread_ms),
        })
    }

    /// The deadline of a message. One that is overdue during a window waits for that window's end.
    fn deadline(&self, wanted: Timestamp, now: Timestamp, seed: u64) -> Timestamp {
        let deadline = self.first_allowed(wanted, seed);
        if deadline <= now && self.hours.is_quiet(now.into()) {
            self.first_allowed(now, seed)
        } else {
            deadline
        }
    }

    fn first_allowed(&self, from: Timestamp, seed: u64) -> Timestamp {
        let end = self.hours.next_allowed(from.into());
        if end == from.into() || self.spread.is_zero() {
            return end.into();
        }
        let room = self.hours.next_quiet(end).map_or(Duration::MAX, |next| {
            next.duration_since(end).unsigned_abs()
        });
        let span = Timestamp::floor(self.spread.min(room)).as_millis().max(1);
        Timestamp::from(end) + Duration::from_millis(fastrand::Rng::with_seed(seed).u64(..span))
    }
}

/// Turns stored rules into deadlines. It remembers parsed rules, which many groups have in common.
#[derive(Default)]
pub(super) struct Planner(Mutex<HashMap<Vec<u8>, Arc<Quiet>>>);

impl Planner {
    const REMEMBERED: usize = 1024;

    pub(super) fn quiet(&self, rules: &Rules) -> Result<Arc<Quiet>> {
        if let Some(quiet) = lock(&self.0).get(&rules.bytes) {
            return Ok(quiet.clone());
        }
        let quiet = Arc::new(Quiet::decode(&rules.bytes)?);
        let mut parsed = lock(&self.0);
        if parsed.len() == Self::REMEMBERED {
            parsed.clear();
        }
        parsed.insert(rules.bytes.clone(), quiet.clone());
        Ok(quiet)
    }

    /// The timing of a message under `rules`. The seed picks its place in the spread.
    ///
    /// Rules that this host cannot read, say for want of their time zone, hold nothing here. The
    /// check at delivery still keeps the message back.
    pub(super) fn timing(
        &self,
        when: When,
        now: Duration,
        rules: Option<&Rules>,
        seed: u64,
    ) -> Timing {
        let wanted = when.resolve(now);
        let quiet = rules.and_then(|rules| self.quiet(rules).ok());
        Timing {
            wanted: When::At(wanted),
            held_until: quiet.map_or(wanted, |quiet| {
                quiet.deadline(wanted, Timestamp::floor(now), seed)
            }),
            version: rules.map_or(0, |rules| rules.version),
        }
    }

    /// Seeding by id gives a message the same deadline if the pass meets it again, so the pass ends.
    fn retime(&self, page: Retime) -> Retimed {
        let moved = |times: &Times| {
            let deadline = self
                .timing(
                    times.wanted.into(),
                    page.now,
                    page.rules.as_ref(),
                    times.id.0,
                )
                .held_until;
            (deadline != times.deadline).then_some(Times { deadline, ..*times })
        };
        Retimed {
            pass: page.pass,
            moves: page.messages.iter().filter_map(moved).collect(),
            through: page.through,
        }
    }
}

impl Queue {
    /// Sets a group's quiet hours, and moves its waiting messages, earlier or later, to match.
    ///
    /// If the process dies midway, the hours already hold, and consumers finish the moving.
    pub async fn set_quiet_hours(&self, group: &str, quiet: impl Into<Quiet>) -> Result<()> {
        self.set_rules(group, Some(quiet.into().encode())).await
    }

    /// Removes a group's quiet hours, and moves its held messages back to the times they wanted.
    pub async fn clear_quiet_hours(&self, group: &str) -> Result<()> {
        self.set_rules(group, None).await
    }

    /// A group's quiet hours.
    pub async fn quiet_hours(&self, group: &str) -> Result<Option<Quiet>> {
        check_name("group", group)?;
        let rules = self.shared.store.rules(self.name(), group).await?;
        rules.map(|rules| Quiet::decode(&rules.bytes)).transpose()
    }

    async fn set_rules(&self, group: &str, rules: Option<Vec<u8>>) -> Result<()> {
        check_name("group", group)?;
        self.shared
            .store
            .set_rules(self.name(), group, rules)
            .await?;
        self.shared.retime(group, usize::MAX).await
    }
}

impl Shared {
    /// Takes the group's pass forward by up to `pages` pages.
    pub(super) async fn retime(&self, group: &str, pages: usize) -> Result<()> {
        let mut done = None;
        for _ in 0..=pages {
            match self.store.retime(&self.name, group, done).await? {
                Some(page) => done = Some(self.planner.retime(page)),
                None => break,
            }
        }
        Ok(())
    }
}
