//! A row of `messages`: its codes, how it is read, and the changes that several steps make to it.
//!
//! SQL in this module writes states and roles as the numbers that `schema.sql` lists.

use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Result, Row, Rows};

use super::transaction::QueueRows;
use crate::store::{MAX_STEP_BYTES, Timing};
use crate::{Entry, Id, State, Target, Timestamp};

/// A row's standing towards its key and its group. It is apart from the state so that a claim,
/// which changes only the state, touches neither of those indexes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Live = 0,
    Cancelled = 1,
    Superseded = 2,
    Dead = 3,
    /// Cancelled, and no longer its key's holder.
    CancelledAndReplaced = 4,
}

impl Role {
    pub(super) fn is_cancelled(self) -> bool {
        matches!(self, Self::Cancelled | Self::CancelledAndReplaced)
    }
}

impl FromSql for Role {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        by_code(
            value,
            &[
                Self::Live,
                Self::Cancelled,
                Self::Superseded,
                Self::Dead,
                Self::CancelledAndReplaced,
            ],
        )
    }
}

impl FromSql for State {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        by_code(value, &[Self::Waiting, Self::InFlight, Self::Dead])
    }
}

fn by_code<T: Copy>(value: ValueRef<'_>, variants: &[T]) -> FromSqlResult<T> {
    let code = value.as_i64()?;
    variants
        .get(code as usize)
        .copied()
        .ok_or(FromSqlError::OutOfRange(code))
}

/// What a step needs in order to decide about a message.
pub(super) struct Head {
    pub(super) id: Id,
    pub(super) state: State,
    pub(super) role: Role,
    pub(super) deadline: Timestamp,
    pub(super) key: Option<String>,
    pub(super) group: Option<String>,
    is_large: bool,
}

/// A query whose rows [`Head::read`] can read.
macro_rules! select_heads {
    ($rest:literal) => {
        concat!(
            "SELECT id, state, role, deadline, key, grp, payload IS NULL FROM messages ",
            $rest
        )
    };
}

/// A query whose rows [`read_entries`] can read, with `place` as the time part of a cursor.
macro_rules! select_entries {
    ($place:literal, $rest:literal) => {
        concat!(
            "SELECT ", $place, " AS place, id, state, role, attempts, deadline, wanted, key, grp, error, repeat,
             ifnull(payload, (SELECT payload FROM large_payloads WHERE id = messages.id)) FROM messages ",
            $rest
        )
    };
}
pub(super) use {select_entries, select_heads};

impl Head {
    pub(super) fn read(row: &Row<'_>) -> Result<Self> {
        let (id, state, role, deadline, key, group, is_large) = row.try_into()?;
        Ok(Self {
            id,
            state,
            role,
            deadline,
            key,
            group,
            is_large,
        })
    }
}

/// Reads as many rows as fit in a step. Also returns the last one's place, if more rows follow.
pub(super) fn read_entries(
    mut rows: Rows<'_>,
    limit: usize,
) -> Result<(Vec<Entry>, Option<Timestamp>)> {
    let (mut entries, mut bytes, mut place) = (Vec::new(), 0, None);
    while let Some(row) = rows.next()? {
        let payload = row.get_ref(11)?.as_bytes()?;
        bytes += payload.len();
        if entries.len() == limit || (bytes > MAX_STEP_BYTES && !entries.is_empty()) {
            return Ok((entries, place));
        }
        place = Some(row.get(0)?);
        entries.push(Entry {
            id: row.get(1)?,
            state: row.get(2)?,
            cancelled: row.get::<_, Role>(3)?.is_cancelled(),
            attempts: row.get(4)?,
            deadline: row.get(5)?,
            wanted: row.get(6)?,
            key: row.get(7)?,
            group: row.get(8)?,
            error: row.get(9)?,
            repeat: row.get(10)?,
            payload: payload.to_vec(),
        });
    }
    Ok((entries, None))
}

impl QueueRows<'_> {
    pub(super) fn holder(&self, key: &str) -> Result<Option<Head>> {
        let sql = select_heads!(
            "INDEXED BY by_key WHERE queue = ?1 AND key = ?2 AND iif(role <= 1, 1, NULL) = 1"
        );
        self.first(sql, (self.id, key), Head::read)
    }

    /// A key's holder, or the message with an id in any state.
    pub(super) fn head(&self, target: &Target) -> Result<Option<Head>> {
        match target {
            Target::Key(key) => self.holder(key),
            Target::Id(id) => self.first(
                select_heads!("WHERE id = ?1 AND queue = ?2"),
                (id, self.id),
                Head::read,
            ),
        }
    }

    pub(super) fn remove(&self, head: &Head) -> Result<()> {
        self.execute("DELETE FROM messages WHERE id = ?1", [head.id])?;
        if head.is_large {
            self.execute("DELETE FROM large_payloads WHERE id = ?1", [head.id])?;
        }
        self.note_removed(head.id);
        Ok(())
    }

    pub(super) fn set_role(&self, id: Id, role: Role) -> Result<()> {
        self.execute(
            "UPDATE messages SET role = ?2 WHERE id = ?1",
            (id, role as u8),
        )
        .map(drop)
    }

    /// Removes a waiting message, or marks one in flight.
    pub(super) fn cancel(&self, head: &Head) -> Result<()> {
        match (head.state, head.role) {
            (State::Waiting, _) => self.remove(head),
            (_, Role::Live) => self.set_role(head.id, Role::Cancelled),
            _ => Ok(()),
        }
    }

    /// Makes a message wait with new times, and returns its deadline.
    pub(super) fn set_waiting(&self, id: Id, timing: &Timing) -> Result<Timestamp> {
        let (wanted, deadline) = timing.resolve(self.now);
        let sql =
            "UPDATE messages SET state = 0, at = ?2, deadline = ?2, wanted = ?3 WHERE id = ?1";
        self.execute(sql, (id, deadline, wanted))?;
        self.stir();
        Ok(deadline)
    }

    pub(super) fn bury(&self, id: Id, refund: bool, error: &str) -> Result<()> {
        let sql = "UPDATE messages SET state = 2, role = 3, at = 0, repeat = NULL, attempts = attempts - ?2, error = ?3
                   WHERE id = ?1";
        self.execute(sql, (id, refund, error)).map(drop)
    }
}
