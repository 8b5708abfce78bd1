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
        let mut lease = self.db.prepare_cached(
            "UPDATE OR FAIL messages SET state = 1, at = ?2, token = ?3, attempts = ?4 WHERE id = ?1",
        )?;
        for entry in &mut entries {
            entry.state = State::InFlight;
            entry.attempts = entry.attempts.saturating_add(1);
            lease.execute((
                entry.id,
                lease_end,
                claim.token.cast_signed(),
                entry.attempts,
            ))?;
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
        let mut plain_ack = self.db.prepare_cached(
            "DELETE FROM messages WHERE id = ?1 AND token = ?2 AND state = 1 AND queue = ?3 AND typeof(payload) = 'blob'",
        )?;
        let settle_one = |settle: &Settle| {
            let lease = (settle.id, settle.token.cast_signed(), self.id);
            if matches!(settle.action, Action::Ack { next: None }) && plain_ack.execute(lease)? == 1
            {
                self.note_removed(settle.id);
                return Ok(Settled::Done);
            }
            let sql = select_heads!("WHERE id = ?1 AND token = ?2 AND state = 1 AND queue = ?3");
            match self.first(sql, lease, Head::read)? {
                Some(head) => self.act(&head, &settle.action),
                None => Ok(Settled::Lost),
            }
        };
        settles.iter().map(settle_one).collect()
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
