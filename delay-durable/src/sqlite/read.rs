//! Finding, listing and counting.
//!
//! A page continues with two seeks, one for the rest of the cursor's millisecond and one for what
//! follows. A comparison of pairs would walk through every message of that millisecond again.

use std::path::Path;

use rusqlite::{OpenFlags, Result};

use super::file::connect;
use super::row::{read_entries, select_entries};
use super::transaction::QueueRows;
use crate::store::{Cursor, List, Page};
use crate::{Entry, Id, State, Stats, Target, Timestamp};

/// In both: the queue, the cursor's time and id, the state, the group.
const LIST_BY_TIME: &str = concat!(
    select_entries!(
        "at",
        "INDEXED BY by_time WHERE queue = ?1 AND state = ?4 AND at = ?2 AND id > ?3"
    ),
    " AND (?5 IS NULL OR grp = ?5) UNION ALL ",
    select_entries!(
        "at",
        "INDEXED BY by_time WHERE queue = ?1 AND state = ?4 AND at > ?2"
    ),
    " AND (?5 IS NULL OR grp = ?5) ORDER BY place, id"
);
const LIST_BY_GROUP: &str = concat!(
    select_entries!(
        "iif(role = 3, 0, deadline)",
        "INDEXED BY by_group WHERE filed AND place = ?2 AND id > ?3"
    ),
    " AND queue = ?1 AND grp = ?5 AND role = iif(?4 = 2, 3, 0) AND state = ?4 UNION ALL ",
    select_entries!(
        "iif(role = 3, 0, deadline)",
        "INDEXED BY by_group WHERE filed AND place > ?2"
    ),
    " AND queue = ?1 AND grp = ?5 AND role = iif(?4 = 2, 3, 0) AND state = ?4 ORDER BY place, id"
);

impl QueueRows<'_> {
    pub(super) fn find(&self, target: &Target) -> Result<Option<Entry>> {
        self.take_back_lapsed()?;
        let Some(head) = self.head(target)? else {
            return Ok(None);
        };
        let mut sql = self
            .db
            .prepare_cached(select_entries!("at", "WHERE id = ?1"))?;
        Ok(read_entries(sql.query([head.id])?, 1)?.0.pop())
    }

    pub(super) fn list(&self, list: &List) -> Result<Page> {
        self.take_back_lapsed()?;
        // Messages in flight are few, and their roles scatter them over the group index.
        let sql = match &list.group {
            Some(group) if list.state != State::InFlight => {
                self.file_group(group)?;
                LIST_BY_GROUP
            }
            _ => LIST_BY_TIME,
        };
        let after = list.after.unwrap_or(Cursor {
            time: Timestamp::EPOCH,
            id: Id(0),
        });
        let mut sql = self.db.prepare_cached(sql)?;
        let rows = sql.query((self.id, after.time, after.id, list.state as u8, &list.group))?;
        let (entries, place) = read_entries(rows, list.limit)?;
        let next = place
            .zip(entries.last())
            .map(|(time, last)| Cursor { time, id: last.id });
        Ok(Page { entries, next })
    }
}

/// Counts on a connection of its own, because that walks the queue's index and must not hold up
/// the writer. Stored counts would add a page to every commit.
pub(super) fn count(path: &Path, queue: i64, now: Timestamp) -> Result<Stats> {
    let sql = "SELECT (SELECT count(*) FROM messages WHERE queue = ?1 AND state = 0 AND at <= ?2),
                      (SELECT count(*) FROM messages WHERE queue = ?1 AND state = 0 AND at > ?2),
                      (SELECT count(*) FROM messages WHERE queue = ?1 AND state = 1),
                      (SELECT count(*) FROM messages WHERE queue = ?1 AND state = 2),
                      (SELECT min(at) FROM messages WHERE queue = ?1 AND state = 0 AND at <= ?2),
                      EXISTS (SELECT * FROM queues WHERE id = ?1 AND paused)";
    connect(path, OpenFlags::empty())?.query_row(sql, (queue, now), |row| {
        let count = |column| row.get(column).map(i64::cast_unsigned);
        Ok(Stats {
            due: count(0)?,
            waiting: count(0)? + count(1)?,
            in_flight: count(2)?,
            dead: count(3)?,
            oldest_due: row
                .get::<_, Option<Timestamp>>(4)?
                .map(|oldest| now.saturating_duration_since(oldest)),
            paused: row.get(5)?,
        })
    })
}
