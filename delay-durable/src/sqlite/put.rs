//! Storing new messages.

use rusqlite::{Error, Result};

use super::filing::MIN_DEFERRED_BATCH;
use super::row::{Head, Role};
use super::transaction::QueueRows;
use crate::store::{Conflict, Put, PutReply, Successor};
use crate::{Id, Outcome, Scheduled, State};

/// A payload above this is kept in its own table, so that a change of state does not rewrite it.
const MAX_INLINE_BYTES: usize = 512;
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

        // Most keys are new, and `by_key` reports the others, which saves looking each one up.
        let mut insert = self.db.prepare_cached(
            "INSERT OR IGNORE INTO messages
                 (id, queue, state, at, role, filed, token, attempts, deadline, wanted, key, grp, repeat, payload)
             VALUES (?1, ?2, 0, ?3, 0, ?4, ?5, 0, ?3, ?6, ?7, ?8, ?9, ?10)",
        )?;
        let filed = puts.len() < MIN_DEFERRED_BATCH;
        let mut id = self.next_id()?;
        let mut answers = Vec::with_capacity(puts.len());
        for put in puts {
            let (wanted, deadline) = put.timing.resolve(self.now);
            let inline = Some(&put.payload).filter(|payload| payload.len() <= MAX_INLINE_BYTES);
            let row = (
                id,
                self.id,
                deadline,
                filed,
                NO_TOKEN,
                wanted,
                &put.key,
                &put.group,
                &put.repeat,
                inline,
            );
            let mut outcome = Outcome::Created;
            if insert.execute(row)? == 0 {
                let holder = self
                    .holder(put.key.as_deref().unwrap_or_default())?
                    .ok_or(Error::QueryReturnedNoRows)?;
                outcome = self.contest(&holder, put.conflict)?;
                if outcome == Outcome::Kept {
                    answers.push(Scheduled {
                        id: holder.id,
                        deadline: holder.deadline,
                        outcome,
                    });
                    continue;
                }
                insert.insert(row)?;
            }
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
        self.file_if_behind(Id(id.0 - 1))?;
        Ok(PutReply::Stored(answers))
    }

    /// Takes a key from its holder, unless `conflict` lets the holder keep it.
    fn contest(&self, holder: &Head, conflict: Conflict) -> Result<Outcome> {
        let is_kept = match conflict {
            Conflict::Replace => false,
            Conflict::Keep => holder.state == State::Waiting,
            Conflict::ReplaceOnly(expected) => expected != Some(holder.id),
        };
        match (holder.state, holder.role) {
            _ if is_kept => Ok(Outcome::Kept),
            (State::Waiting, _) => self.remove(holder).map(|()| Outcome::Replaced),
            (_, Role::Live) => self
                .set_role(holder.id, Role::Superseded)
                .map(|()| Outcome::Created),
            _ => self
                .set_role(holder.id, Role::CancelledAndReplaced)
                .map(|()| Outcome::Created),
        }
    }

    /// Copies a message that is about to be removed or buried, as its next occurrence.
    pub(super) fn put_successor(&self, of: Id, next: &Successor) -> Result<()> {
        let id = self.next_id()?;
        let (wanted, deadline) = next.timing.resolve(self.now);
        self.set_role(of, Role::Superseded)?;
        self.execute(
            "INSERT INTO messages
                 (id, queue, state, at, role, filed, token, attempts, deadline, wanted, key, grp, repeat, payload)
             SELECT ?2, queue, 0, ?3, 0, 1, token, 0, ?3, ?4, key, grp, ?5, payload FROM messages WHERE id = ?1",
            (of, id, deadline, wanted, &next.repeat),
        )?;
        self.execute(
            "INSERT INTO large_payloads SELECT ?2, payload FROM large_payloads WHERE id = ?1",
            (of, id),
        )?;
        self.stir();
        self.file_if_behind(id)
    }
}
