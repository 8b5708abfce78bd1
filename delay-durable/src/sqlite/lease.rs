//! Leases: taking them, settling them, and taking back those that lapsed.

use rusqlite::Result;

use super::MAX_BATCH;
use super::row::{Head, Role, read_entries, select_entries, select_heads};
use super::transaction::QueueRows;
use crate::store::{Action, Claim, Claimed, LEASE_EXPIRED, SUPERSEDED, Settle, Settled};
use crate::{State, Timestamp, When};

impl QueueRows<'_> {
    pub(super) fn claim(&self, claim: &Claim) -> Result<Claimed> {
        self.take_back_lapsed()?;
        let retiming = self.first(
            "SELECT grp FROM passes WHERE queue = ?1",
            [self.id],
            |row| row.get(0),
        )?;
        if self.paused {
            return Ok(Claimed {
                now: self.now,
                retiming,
                ..Claimed::default()
            });
        }
        let mut due = self.db.prepare_cached(select_entries!(
            "at",
            "INDEXED BY by_time WHERE queue = ?1 AND state = 0 AND at <= ?2 ORDER BY at, id LIMIT ?3"
        ))?;
        let rows = due.query((self.id, Timestamp::floor(self.now), claim.limit as i64))?;
        let (mut entries, _) = read_entries(rows, claim.limit)?;

        let lease_end = When::After(claim.lease).resolve(self.now);
        // Messages often fall due in the order of their ids, and one statement for a run is cheaper.
        let mut lease = self.db.prepare_cached(
            "UPDATE OR FAIL messages SET state = 1, at = ?3, token = ?4, attempts = attempts + 1
             WHERE id BETWEEN ?1 AND ?2",
        )?;
        for run in entries.chunk_by(|a, b| a.id.0 + 1 == b.id.0) {
            lease.execute((
                run[0].id,
                run[run.len() - 1].id,
                lease_end,
                claim.token.cast_signed(),
            ))?;
        }
        for entry in &mut entries {
            entry.state = State::InFlight;
            entry.attempts += 1;
        }

        let next = self.first(
            "SELECT min(at) FROM (SELECT min(at) AS at FROM messages WHERE queue = ?1 AND state = 0
                        UNION ALL SELECT min(at) FROM messages WHERE queue = ?1 AND state = 1)",
            [self.id],
            |row| row.get(0),
        )?;
        let rules = self.rules_of(entries.iter().map(|entry| &entry.group))?;
        Ok(Claimed {
            now: self.now,
            entries,
            rules,
            next: next.flatten(),
            retiming,
        })
    }

    pub(super) fn settle(&self, settles: &[Settle]) -> Result<Vec<Settled>> {
        let continues_run = |a: &Settle, b: &Settle| {
            is_plain_ack(a)
                && is_plain_ack(b)
                && a.token == b.token
                && b.id.0.checked_sub(a.id.0) == Some(1)
        };
        let mut answers = Vec::with_capacity(settles.len());
        for run in settles.chunk_by(continues_run) {
            if is_plain_ack(&run[0]) && self.ack_run(run)? {
                answers.extend(run.iter().map(|_| Settled::Done));
                continue;
            }
            for settle in run {
                let sql =
                    select_heads!("WHERE id = ?1 AND token = ?2 AND state = 1 AND queue = ?3");
                answers.push(
                    match self.first(
                        sql,
                        (settle.id, settle.token.cast_signed(), self.id),
                        Head::read,
                    )? {
                        Some(head) => self.act(&head, &settle.action)?,
                        None => Settled::Lost,
                    },
                );
            }
        }
        Ok(answers)
    }

    /// Acks consecutive ids of one claim, if all are still leased and have their payloads inline.
    fn ack_run(&self, run: &[Settle]) -> Result<bool> {
        macro_rules! on_the_run {
            ($verb:literal) => {
                concat!($verb, " FROM messages NOT INDEXED WHERE id BETWEEN ?1 AND ?2
                                 AND token = ?3 AND state = 1 AND queue = ?4 AND typeof(payload) = 'blob'")
            };
        }
        let last = run[run.len() - 1].id;
        let params = (run[0].id, last, run[0].token.cast_signed(), self.id);
        if run.len() > 1
            && self.first(on_the_run!("SELECT count(*)"), params, |row| row.get(0))?
                != Some(run.len() as i64)
        {
            return Ok(false);
        }
        let is_done = self.execute(on_the_run!("DELETE"), params)? > 0;
        if is_done {
            self.note_removed(last);
        }
        Ok(is_done)
    }

    fn act(&self, head: &Head, action: &Action) -> Result<Settled> {
        if head.role == Role::Live {
            let (timing, next) = match action {
                Action::Ack { next } | Action::Bury { next, .. } => {
                    (next.as_ref().map(|next| &next.timing), next.as_ref())
                }
                Action::Requeue { timing, .. } => (Some(timing), None),
                Action::Extend(_) => (None, None),
            };
            if let Some(stale) = timing.map_or(Ok(None), |timing| self.staleness(head, timing))? {
                return Ok(Settled::Stale(stale));
            }
            next.map_or(Ok(()), |next| self.put_successor(head.id, next))?;
        }
        match action {
            Action::Ack { .. } => self.remove(head)?,
            Action::Extend(lease) => {
                let lease_end = When::After(*lease).resolve(self.now);
                self.execute(
                    "UPDATE messages SET at = ?2 WHERE id = ?1",
                    (head.id, lease_end),
                )?;
            }
            Action::Requeue { refund, .. } | Action::Bury { refund, .. }
                if head.role != Role::Live =>
            {
                self.retire_marked(head, *refund)?;
            }
            Action::Bury { refund, error, .. } => self.bury(head.id, *refund, error)?,
            Action::Requeue {
                timing,
                refund,
                error,
            } => {
                self.set_waiting(head.id, timing)?;
                let sql = "UPDATE messages SET attempts = attempts - ?2, error = ifnull(?3, error) WHERE id = ?1";
                self.execute(sql, (head.id, refund, error))?;
            }
        }
        Ok(Settled::Done)
    }

    pub(super) fn take_back_lapsed(&self) -> Result<()> {
        let sql = select_heads!(
            "INDEXED BY by_time WHERE queue = ?1 AND state = 1 AND at <= ?2 LIMIT ?3"
        );
        for head in self.all(
            sql,
            (self.id, Timestamp::floor(self.now), MAX_BATCH as i64),
            Head::read,
        )? {
            if head.role == Role::Live {
                let sql = "UPDATE messages SET state = 0, at = deadline, error = ?2 WHERE id = ?1";
                self.execute(sql, (head.id, LEASE_EXPIRED))?;
                self.stir();
            } else {
                self.retire_marked(&head, false)?;
            }
        }
        Ok(())
    }

    /// Ends a cancelled or superseded message that was not acked.
    fn retire_marked(&self, head: &Head, refund: bool) -> Result<()> {
        if head.role.is_cancelled() {
            self.remove(head)
        } else {
            self.bury(head.id, refund, SUPERSEDED)
        }
    }
}

fn is_plain_ack(settle: &Settle) -> bool {
    matches!(settle.action, Action::Ack { next: None })
}
