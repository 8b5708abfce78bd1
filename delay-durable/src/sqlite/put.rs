//! Storing new messages.

use rusqlite::Result;

use super::row::Role;
use super::transaction::QueueRows;
use crate::store::{Conflict, Put, PutReply, Successor};
use crate::{Id, Outcome, Scheduled, State};

/// A payload above this is kept in its own table, so that a change of state does not rewrite it.
const MAX_INLINE_BYTES: usize = 1024;
/// Any value as wide as a real token. A claim then overwrites the row in place and splits no page.
const NO_TOKEN: i64 = 1 << 53;

impl QueueRows<'_> {
    pub(super) fn put(&mut self, puts: &[Put]) -> Result<PutReply> {
        let rules = self.rules_of(puts.iter().map(|put| &put.group))?;
        let version = |put: &Put| {
            put.group
                .as_ref()
                .and_then(|group| rules.get(group))
                .map_or(0, |rules| rules.version)
        };
        if puts.iter().any(|put| put.timing.version != version(put)) {
            return Ok(PutReply::Stale {
                puts: puts.to_vec(),
                now: self.now,
                rules,
            });
        }
        self.create()?;
        self.take_back_lapsed()?;
        self.stir();

        let mut insert = self.db.prepare_cached(
            "INSERT OR FAIL INTO messages (id, queue, state, at, role, token, attempts, deadline, wanted, key, grp, repeat, payload)
             VALUES (?1, ?2, 0, ?3, 0, ?4, 0, ?3, ?5, ?6, ?7, ?8, ?9)",
        )?;
        let mut id = self.next_id()?;
        let mut answers = Vec::with_capacity(puts.len());
        for put in puts {
            let outcome = match self.free_key(put)? {
                Ok(outcome) => outcome,
                Err(kept) => {
                    answers.push(kept);
                    continue;
                }
            };
            let (wanted, deadline) = put.timing.resolve(self.now);
            let inline = Some(&put.payload).filter(|payload| payload.len() <= MAX_INLINE_BYTES);
            insert.execute((
                id,
                self.id,
                deadline,
                NO_TOKEN,
                wanted,
                &put.key,
                &put.group,
                &put.repeat,
                inline,
            ))?;
            if inline.is_none() {
                self.execute(
                    "INSERT INTO large_payloads VALUES (?1, ?2)",
                    (id, &put.payload),
                )?;
            }
            answers.push(Scheduled {
                id,
                deadline,
                outcome,
            });
            id.0 += 1;
        }
        Ok(PutReply::Stored(answers))
    }

    /// Takes the put's key from its holder, or else describes the holder that keeps it.
    fn free_key(&self, put: &Put) -> Result<std::result::Result<Outcome, Scheduled>> {
        let Some(holder) = put.key.as_ref().map_or(Ok(None), |key| self.holder(key))? else {
            return Ok(Ok(Outcome::Created));
        };
        let is_kept = match put.conflict {
            Conflict::Replace => false,
            Conflict::Keep => holder.state == State::Waiting,
            Conflict::ReplaceOnly(expected) => expected != Some(holder.id),
        };
        if is_kept {
            return Ok(Err(Scheduled {
                id: holder.id,
                deadline: holder.deadline,
                outcome: Outcome::Kept,
            }));
        }
        if holder.state == State::Waiting {
            self.remove(&holder)?;
            return Ok(Ok(Outcome::Replaced));
        }
        let role = if holder.role == Role::Live {
            Role::Superseded
        } else {
            Role::CancelledAndReplaced
        };
        self.set_role(holder.id, role)?;
        Ok(Ok(Outcome::Created))
    }

    /// Copies a message that is about to be removed or buried, as its next occurrence.
    pub(super) fn put_successor(&self, of: Id, next: &Successor) -> Result<()> {
        let id = self.next_id()?;
        let (wanted, deadline) = next.timing.resolve(self.now);
        self.execute(
            "INSERT INTO messages (id, queue, state, at, role, token, attempts, deadline, wanted, key, grp, repeat, payload)
             SELECT ?2, queue, 0, ?3, 0, token, 0, ?3, ?4, key, grp, ?5, payload FROM messages WHERE id = ?1",
            (of, id, deadline, wanted, &next.repeat),
        )?;
        self.execute(
            "INSERT INTO large_payloads SELECT ?2, payload FROM large_payloads WHERE id = ?1",
            (of, id),
        )?;
        self.stir();
        Ok(())
    }
}
