//! Groups' rules, and the passes that follow a change to them.

use std::collections::HashMap;

use rusqlite::Result;

use super::MAX_BATCH;
use super::row::Head;
use super::transaction::QueueRows;
use crate::store::{Cursor, Retime, Retimed, Rules, Stale, Times, Timing};
use crate::{Id, Timestamp};

/// The position of a pass that has seen every message.
const END: Cursor = Cursor {
    time: Timestamp::MAX,
    id: Id(i64::MAX as u64),
};

impl QueueRows<'_> {
    pub(super) fn rules(&self, group: &str) -> Result<Option<Rules>> {
        self.first(
            "SELECT version, bytes FROM rules WHERE queue = ?1 AND grp = ?2",
            (self.id, group),
            |row| {
                Ok(Rules {
                    version: row.get::<_, i64>(0)?.cast_unsigned(),
                    bytes: row.get(1)?,
                })
            },
        )
    }

    /// The rules of each of `groups` that has any.
    pub(super) fn rules_of<'g>(
        &self,
        groups: impl Iterator<Item = &'g Option<String>>,
    ) -> Result<HashMap<String, Rules>> {
        let mut found = HashMap::new();
        let mut groups = groups.flatten().peekable();
        if groups.peek().is_none()
            || self
                .first(
                    "SELECT 1 FROM rules WHERE queue = ?1",
                    [self.id],
                    |_| Ok(()),
                )?
                .is_none()
        {
            return Ok(found);
        }
        for group in groups {
            if !found.contains_key(group) {
                found.extend(self.rules(group)?.map(|rules| (group.clone(), rules)));
            }
        }
        Ok(found)
    }

    pub(super) fn staleness(&self, head: &Head, timing: &Timing) -> Result<Option<Stale>> {
        let rules = head
            .group
            .as_ref()
            .map_or(Ok(None), |group| self.rules(group))?;
        let is_stale = timing.version != rules.as_ref().map_or(0, |rules| rules.version);
        Ok(is_stale.then_some(Stale {
            now: self.now,
            rules,
        }))
    }

    pub(super) fn set_rules(&mut self, group: &str, rules: Option<&[u8]>) -> Result<()> {
        self.create()?;
        self.execute("UPDATE counters SET last_version = last_version + 1", [])?;
        match rules {
            Some(bytes) => self.execute(
                "REPLACE INTO rules SELECT ?1, ?2, last_version, ?3 FROM counters",
                (self.id, group, bytes),
            )?,
            None => self.execute(
                "DELETE FROM rules WHERE queue = ?1 AND grp = ?2",
                (self.id, group),
            )?,
        };
        self.execute(
            "REPLACE INTO passes SELECT ?1, ?2, last_version, 0, 0 FROM counters",
            (self.id, group),
        )?;
        self.stir();
        Ok(())
    }

    pub(super) fn retime(&self, group: &str, done: Option<&Retimed>) -> Result<Option<Retime>> {
        let sql =
            "SELECT pass, through_deadline, through_id FROM passes WHERE queue = ?1 AND grp = ?2";
        let found = self.first(sql, (self.id, group), |row| {
            Ok((
                row.get::<_, i64>(0)?.cast_unsigned(),
                Cursor {
                    time: row.get(1)?,
                    id: row.get(2)?,
                },
            ))
        })?;
        let Some((pass, mut position)) = found else {
            return Ok(None);
        };

        if let Some(done) = done.filter(|done| done.pass == pass) {
            for times in &done.moves {
                let sql = "UPDATE messages SET at = ?3, deadline = ?3 WHERE id = ?1 AND wanted = ?2 AND state = 0";
                self.execute(sql, (times.id, times.wanted, times.deadline))?;
            }
            position = position.max(done.through);
            let sql = "UPDATE passes SET through_deadline = ?3, through_id = ?4 WHERE queue = ?1 AND grp = ?2";
            self.execute(sql, (self.id, group, position.time, position.id))?;
            self.stir();
        }

        self.file_group(group)?;
        let messages = self.all(
            "SELECT iif(role = 3, 0, deadline) AS place, id, wanted FROM messages INDEXED BY by_group
             WHERE filed AND queue = ?1 AND grp = ?2 AND role = 0 AND state = 0 AND place = ?3 AND id > ?4
             UNION ALL
             SELECT iif(role = 3, 0, deadline) AS place, id, wanted FROM messages INDEXED BY by_group
             WHERE filed AND queue = ?1 AND grp = ?2 AND role = 0 AND state = 0 AND place > ?3
             ORDER BY place, id LIMIT ?5",
            (self.id, group, position.time, position.id, MAX_BATCH as i64),
            |row| Ok(Times { deadline: row.get(0)?, id: row.get(1)?, wanted: row.get(2)? }),
        )?;
        let through = match messages.last() {
            Some(last) if messages.len() == MAX_BATCH => Cursor {
                time: last.deadline,
                id: last.id,
            },
            Some(_) => END,
            None => {
                self.execute(
                    "DELETE FROM passes WHERE queue = ?1 AND grp = ?2",
                    (self.id, group),
                )?;
                return Ok(None);
            }
        };
        Ok(Some(Retime {
            pass,
            now: self.now,
            rules: self.rules(group)?,
            messages,
            through,
        }))
    }
}
