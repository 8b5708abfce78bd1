//! Recurring messages.
//!
//! A schedule is one stored message at a time, which carries the rule. Settling it creates the next
//! occurrence in the same step, so an occurrence is made once and cannot overlap the one before.

use delay_calendar::Recurrence;
use serde::{Deserialize, Serialize};

use super::Queue;
use super::batch::submit_one;
use crate::store::Conflict;
use crate::{Entry, Error, Id, Message, Outcome, Result, Scheduled, State, Timestamp};

/// A message that recurs, for [`Queue::repeat`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "a recurring message does nothing until it is declared"]
pub struct Recurring {
    key: String,
    message: Message,
    rule: Recurrence,
    catch_up: bool,
}

impl Recurring {
    /// A message named `key` that is delivered with `payload` at each occurrence of `rule`.
    pub fn new(key: impl Into<String>, rule: Recurrence, payload: impl Into<Vec<u8>>) -> Self {
        let key = key.into();
        Self {
            message: Message::new(payload).key(&key),
            key,
            rule,
            catch_up: false,
        }
    }

    /// Puts each occurrence in a group, whose quiet hours then apply.
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.message = self.message.group(group);
        self
    }

    /// Delivers every missed occurrence, one after another. By default they become one.
    pub fn catch_up(mut self) -> Self {
        self.catch_up = true;
        self
    }
}

/// What an occurrence knows of its schedule.
#[derive(Clone, Debug)]
pub(super) struct Series {
    rule: Recurrence,
    catch_up: bool,
    /// The time this occurrence stands for, which retries and quiet hours do not change.
    occurrence: Timestamp,
    /// Runs under earlier declarations, which must end before this one starts.
    pub(super) after: Vec<Id>,
}

/// The stored form of [`Series`], as JSON.
#[derive(Serialize, Deserialize)]
struct StoredSeries {
    rule: String,
    catch_up: bool,
    occurrence_ms: u64,
    after: Vec<u64>,
}

impl Series {
    pub(super) fn encode(&self) -> Vec<u8> {
        let stored = StoredSeries {
            rule: self.rule.to_string(),
            catch_up: self.catch_up,
            occurrence_ms: self.occurrence.as_millis(),
            after: self.after.iter().map(|id| id.0).collect(),
        };
        serde_json::to_vec(&stored).expect("plain fields")
    }

    pub(super) fn of(entry: &Entry) -> Result<Option<Self>> {
        let Some(bytes) = &entry.repeat else {
            return Ok(None);
        };
        let unreadable = |cause: String| Error::Corrupt(format!("unreadable recurrence: {cause}"));
        let stored: StoredSeries =
            serde_json::from_slice(bytes).map_err(|error| unreadable(error.to_string()))?;
        Ok(Some(Self {
            rule: stored
                .rule
                .parse::<Recurrence>()
                .map_err(|error| unreadable(error.to_string()))?,
            catch_up: stored.catch_up,
            occurrence: Timestamp::from_millis(stored.occurrence_ms),
            after: stored.after.into_iter().map(Id).collect(),
        }))
    }

    /// The occurrence after a run that started at `started`, and its time.
    pub(super) fn next(&self, started: Timestamp) -> Option<(Timestamp, Self)> {
        let covered = if self.catch_up {
            self.occurrence
        } else {
            started
        };
        let occurrence = self
            .rule
            .next_skipping_missed(self.occurrence.into(), covered.into())?
            .into();
        Some((
            occurrence,
            Self {
                rule: self.rule.clone(),
                catch_up: self.catch_up,
                occurrence,
                after: Vec::new(),
            },
        ))
    }
}

impl Entry {
    /// The rule of a recurring message, and the time that this occurrence stands for.
    pub fn recurrence(&self) -> Option<(Recurrence, Timestamp)> {
        Series::of(self)
            .ok()
            .flatten()
            .map(|series| (series.rule, series.occurrence))
    }
}

impl Queue {
    /// Declares a recurring message, whose first occurrence is the rule's first after now.
    ///
    /// Declaring the same again changes nothing and answers [`Outcome::Kept`], so every process can
    /// do it at start-up. A different declaration replaces the earlier one, and keeps its next time
    /// if the rule is the same. [`cancel`](Self::cancel) ends the schedule.
    pub async fn repeat(&self, recurring: Recurring) -> Result<Scheduled> {
        recurring.message.validate()?;
        loop {
            let holder = self.get(&recurring.key).await?;
            let earlier = holder
                .as_ref()
                .and_then(|holder| Series::of(holder).ok().flatten());
            let now = self.now().await?;
            let mut occurrence = recurring.rule.next_after(now.into()).map(Timestamp::from);
            let mut after = Vec::from_iter(holder.as_ref().map(|holder| holder.id));

            if let (Some(holder), Some(earlier)) = (&holder, earlier) {
                if !holder.cancelled && earlier.rule == recurring.rule {
                    let put = &recurring.message.0;
                    if (&holder.payload, &holder.group, earlier.catch_up)
                        == (&put.payload, &put.group, recurring.catch_up)
                    {
                        return Ok(Scheduled {
                            id: holder.id,
                            deadline: holder.deadline,
                            outcome: Outcome::Kept,
                        });
                    }
                    occurrence = match holder.state {
                        State::Waiting => Some(earlier.occurrence),
                        _ => earlier.next(now).map(|(time, _)| time),
                    };
                }
                after.extend(self.still_in_flight(&earlier.after).await?);
            }

            let occurrence = occurrence.ok_or_else(|| {
                Error::Invalid(format!("\"{}\" never fires again", recurring.rule))
            })?;
            let series = Series {
                rule: recurring.rule.clone(),
                catch_up: recurring.catch_up,
                occurrence,
                after,
            };
            let mut put = recurring.message.clone().at(occurrence).0;
            put.repeat = Some(series.encode());
            put.conflict = Conflict::ReplaceOnly(holder.map(|holder| holder.id));
            let scheduled = submit_one(&self.shared, put).await?;
            // `Kept` means that the key changed hands since it was read.
            if scheduled.outcome != Outcome::Kept {
                return Ok(scheduled);
            }
        }
    }

    pub(super) async fn still_in_flight(&self, ids: &[Id]) -> Result<Vec<Id>> {
        let mut in_flight = Vec::new();
        for &id in ids {
            if self
                .get(id)
                .await?
                .is_some_and(|entry| entry.state == State::InFlight)
            {
                in_flight.push(id);
            }
        }
        Ok(in_flight)
    }
}
