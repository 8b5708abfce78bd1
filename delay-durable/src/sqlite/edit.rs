//! Cancelling, rescheduling, reviving and clearing.

use rusqlite::Result;

use super::MAX_BATCH;
use super::row::{Head, select_heads};
use super::transaction::QueueRows;
use crate::store::{Cleared, Edit, Edited, Scope, Timing};
use crate::{State, Target};

impl QueueRows<'_> {
    pub(super) fn edit(&self, edits: &[Edit]) -> Result<Vec<Edited>> {
        self.take_back_lapsed()?;
        let edit_one = |edit: &Edit| match edit {
            Edit::Cancel(target) => self.cancel_target(target),
            Edit::Reschedule(target, timing) => self.reschedule(target, timing),
            Edit::Revive(target, timing) => self.revive(target, timing),
        };
        edits.iter().map(edit_one).collect()
    }

    fn cancel_target(&self, target: &Target) -> Result<Edited> {
        let Some(head) = self.head(target)?.filter(|head| head.state != State::Dead) else {
            return Ok(Edited::NotFound);
        };
        self.cancel(&head)?;
        Ok(if head.state == State::Waiting {
            Edited::Done(head.deadline)
        } else {
            Edited::InFlight
        })
    }

    fn reschedule(&self, target: &Target, timing: &Timing) -> Result<Edited> {
        Ok(match self.head(target)? {
            Some(head) if head.state == State::Waiting => match self.staleness(&head, timing)? {
                Some(stale) => Edited::Stale(stale),
                None => Edited::Done(self.set_waiting(head.id, timing)?),
            },
            Some(head) if head.state == State::InFlight => Edited::InFlight,
            _ => Edited::NotFound,
        })
    }

    fn revive(&self, target: &Target, timing: &Timing) -> Result<Edited> {
        let dead = match target {
            Target::Id(_) => self.head(target)?.filter(|head| head.state == State::Dead),
            Target::Key(key) => {
                let sql = select_heads!(
                    "INDEXED BY by_key WHERE queue = ?1 AND key = ?2
                     AND iif(role <= 1, 1, NULL) IS NULL AND role = 3 ORDER BY id DESC"
                );
                self.first(sql, (self.id, key), Head::read)?
            }
        };
        let Some(dead) = dead else {
            return Ok(Edited::NotFound);
        };
        if let Some(key) = &dead.key
            && self.holder(key)?.is_some()
        {
            return Ok(Edited::KeyTaken);
        }
        if let Some(stale) = self.staleness(&dead, timing)? {
            return Ok(Edited::Stale(stale));
        }
        self.execute(
            "UPDATE messages SET role = 0, attempts = 0, error = NULL WHERE id = ?1",
            [dead.id],
        )?;
        self.set_waiting(dead.id, timing).map(Edited::Done)
    }

    pub(super) fn clear(&self, scope: &Scope) -> Result<Cleared> {
        self.take_back_lapsed()?;
        let limit = MAX_BATCH as i64;
        let heads = match scope {
            Scope::Group(group) => {
                self.file_group(group)?;
                let sql = select_heads!(
                    "INDEXED BY by_group WHERE filed AND queue = ?1 AND grp = ?2 AND role = 0 LIMIT ?3"
                );
                self.all(sql, (self.id, group, limit), Head::read)?
            }
            Scope::Dead | Scope::All => {
                let lowest_state = if *scope == Scope::Dead { 2 } else { 0 };
                let sql =
                    select_heads!("INDEXED BY by_time WHERE queue = ?1 AND state >= ?2 LIMIT ?3");
                self.all(sql, (self.id, lowest_state, limit), Head::read)?
            }
        };
        let mut cleared = Cleared {
            more: heads.len() == MAX_BATCH,
            ..Cleared::default()
        };
        for head in &heads {
            if matches!(scope, Scope::Group(_)) && head.state == State::InFlight {
                self.cancel(head)?;
                cleared.in_flight += 1;
            } else {
                self.remove(head)?;
                cleared.removed += 1;
            }
        }
        Ok(cleared)
    }
}
