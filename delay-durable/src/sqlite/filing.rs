//! Deferred entry into the index of groups.
//!
//! Each message of a batch usually lands on a different page of `by_group`, and writing those pages
//! costs more than all the rest of the commit. So a large batch is stored unfiled, and the newest
//! rows are filed together, sharing pages. A step that reads the index first files its own group
//! from among those rows, whose number is bounded.

use rusqlite::Result;

use super::transaction::QueueRows;
use crate::Id;

/// A smaller batch means a light load, which is better served without the pause of a later filing.
pub(super) const MIN_DEFERRED_BATCH: usize = 16;
/// The most rows that a step reads to find a group's unfiled ones.
const MAX_UNFILED_SPAN: i64 = 8192;

impl QueueRows<'_> {
    /// Files every row of every queue, if `newest` is too far past the last filing.
    pub(super) fn file_if_behind(&self, newest: Id) -> Result<()> {
        let sql = "SELECT filed_through_id FROM counters WHERE ?1 - filed_through_id > ?2";
        if let Some(through) =
            self.first(sql, (newest, MAX_UNFILED_SPAN), |row| row.get::<_, Id>(0))?
        {
            let sql = "UPDATE OR FAIL messages NOT INDEXED SET filed = 1 WHERE id > ?1 AND grp IS NOT NULL AND NOT filed";
            self.execute(sql, [through])?;
            self.execute("UPDATE counters SET filed_through_id = ?1", [newest])?;
        }
        Ok(())
    }

    /// Makes `by_group` complete for one group.
    pub(super) fn file_group(&self, group: &str) -> Result<()> {
        let sql = "UPDATE OR FAIL messages NOT INDEXED SET filed = 1
                   WHERE id > (SELECT filed_through_id FROM counters) AND NOT filed AND grp = ?2 AND queue = ?1";
        self.execute(sql, (self.id, group)).map(drop)
    }
}
