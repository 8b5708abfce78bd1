//! One write transaction, and one queue within it.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::time::Duration;

use rusqlite::types::{FromSql, FromSqlResult, ToSqlOutput, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Result, Row, ToSql};

use crate::{Clock, Id, Timestamp};

pub(super) struct Transaction<'a> {
    pub(super) db: &'a Connection,
    clock: &'a Clock,
    /// Ids are never reused, yet storing a counter with each put would add a page to its commit.
    /// So the next id is one above the highest present or removed, and only removal writes that down.
    highest_removed: Cell<Id>,
    /// The queues whose consumers should look again after the commit.
    stirred: RefCell<Vec<String>>,
}

impl<'a> Transaction<'a> {
    pub(super) fn begin(db: &'a Connection, clock: &'a Clock) -> Result<Self> {
        db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        Ok(Self {
            db,
            clock,
            highest_removed: Cell::new(Id(0)),
            stirred: RefCell::default(),
        })
    }

    /// Returns the names of the stirred queues.
    pub(super) fn commit(self) -> Result<Vec<String>> {
        if self.highest_removed.get() > Id(0) {
            self.execute(
                "UPDATE counters SET highest_removed_id = ?1
                 WHERE highest_removed_id < ?1 AND NOT EXISTS (SELECT * FROM messages WHERE id > ?1)",
                [self.highest_removed.get()],
            )?;
        }
        self.execute("COMMIT", [])?;
        Ok(self.stirred.into_inner())
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.db.prepare_cached(sql)?.execute(params)
    }

    pub(super) fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        self.db
            .prepare_cached(sql)?
            .query_row(params, read)
            .optional()
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.db
            .prepare_cached(sql)?
            .query_map(params, read)?
            .collect()
    }

    pub(super) fn next_id(&self) -> Result<Id> {
        let sql = "SELECT max(highest_removed_id, ifnull((SELECT max(id) FROM messages), 0)) FROM counters";
        let highest: Id = self
            .db
            .prepare_cached(sql)?
            .query_row([], |row| row.get(0))?;
        Ok(Id(highest.max(self.highest_removed.get()).0 + 1))
    }

    pub(super) fn note_removed(&self, id: Id) {
        self.highest_removed.update(|highest| highest.max(id));
    }

    /// The queue as a step sees it. An unknown one has an id that no row has.
    pub(super) fn queue(&'a self, name: &'a str) -> Result<QueueRows<'a>> {
        let found = self.first(
            "SELECT id, paused FROM queues WHERE name = ?1",
            [name],
            |row| row.try_into(),
        )?;
        let (id, paused) = found.unwrap_or((UNKNOWN_QUEUE, false));
        Ok(QueueRows {
            transaction: self,
            name,
            id,
            paused,
            now: self.clock.since_epoch(),
        })
    }
}

const UNKNOWN_QUEUE: i64 = 0;

/// One queue during one step. Its methods, spread over this module's siblings, are the steps.
pub(super) struct QueueRows<'a> {
    transaction: &'a Transaction<'a>,
    name: &'a str,
    pub(super) id: i64,
    pub(super) paused: bool,
    pub(super) now: Duration,
}

impl QueueRows<'_> {
    pub(super) fn create(&mut self) -> Result<()> {
        if self.id == UNKNOWN_QUEUE {
            self.execute("INSERT INTO queues (name) VALUES (?1)", [self.name])?;
            self.id = self.db.last_insert_rowid();
        }
        Ok(())
    }

    pub(super) fn set_paused(&mut self, paused: bool) -> Result<()> {
        if paused {
            self.create()?;
        }
        self.stir();
        self.execute(
            "UPDATE queues SET paused = ?2 WHERE id = ?1",
            (self.id, paused),
        )
        .map(drop)
    }

    /// Has waiting consumers look again once this commits.
    pub(super) fn stir(&self) {
        let mut stirred = self.transaction.stirred.borrow_mut();
        if stirred.last().is_none_or(|last| last != self.name) {
            stirred.push(self.name.to_owned());
        }
    }
}

impl<'a> Deref for QueueRows<'a> {
    type Target = Transaction<'a>;

    fn deref(&self) -> &Self::Target {
        self.transaction
    }
}

impl ToSql for Id {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(i64::try_from(self.0).unwrap_or(i64::MAX).into())
    }
}

impl FromSql for Id {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(|id| Self(id.cast_unsigned()))
    }
}

impl ToSql for Timestamp {
    fn to_sql(&self) -> Result<ToSqlOutput<'_>> {
        Ok(self.as_millis().cast_signed().into())
    }
}

impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value
            .as_i64()
            .map(|millis| Self::from_millis(millis.cast_unsigned()))
    }
}
