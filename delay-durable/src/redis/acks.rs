//! Remembers the latest claims, so that `lua/ack.lua` can remove their messages without reading them.
//!
//! This is only a cache. The script checks that what it is told still holds, and a step that is
//! not covered takes the long way.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use redis::Cmd;

use super::record::{MAX_INLINE_BYTES, pack_group_section};
use super::wire::Pack;
use crate::store::{Action, Settle};
use crate::{Entry, Id, lock};

/// A busy worker has about three claims under way.
const MAX_CLAIMS: usize = 32;

#[derive(Default)]
pub(super) struct RecentClaims(Mutex<VecDeque<Arc<Claim>>>);

struct Claim {
    queue: String,
    token: u64,
    /// The queue's count of marks. While that stays the same, no record in flight has changed.
    marks: u64,
    /// In order of id, and without those that have a blob.
    messages: Vec<Message>,
}

struct Message {
    id: Id,
    /// Where it stands in the claim, and so in the lease.
    place: usize,
    key: Option<String>,
    index_entry: Option<Vec<u8>>,
}

impl RecentClaims {
    pub fn remember(&self, queue: &str, token: u64, marks: u64, entries: &[Entry]) {
        let mut messages: Vec<_> = (entries.iter().enumerate())
            .filter(|(_, entry)| entry.payload.len() <= MAX_INLINE_BYTES)
            .map(|(place, entry)| Message {
                id: entry.id,
                place,
                key: entry.key.clone(),
                index_entry: index_entry(entry),
            })
            .collect();
        messages.sort_unstable_by_key(|message| message.id);
        let claim = Arc::new(Claim {
            queue: queue.to_owned(),
            token,
            marks,
            messages,
        });
        let mut claims = lock(&self.0);
        claims.truncate(MAX_CLAIMS - 1);
        claims.push_front(claim);
    }

    /// Adds the arguments of `lua/ack.lua`, if the whole step is acks of remembered messages.
    pub fn add_plan(&self, command: &mut Cmd, queue: &str, settles: &[Settle]) -> Option<()> {
        let claims: Vec<_> = lock(&self.0).iter().cloned().collect();
        let mut acked = Vec::with_capacity(settles.len());
        for settle in settles {
            let Action::Ack { next: None } = settle.action else {
                return None;
            };
            let claim = (claims.iter()).find(|it| it.token == settle.token && it.queue == queue)?;
            let found = claim.messages.binary_search_by_key(&settle.id, |it| it.id);
            acked.push((claim, &claim.messages[found.ok()?]));
        }
        acked.sort_unstable_by_key(|(claim, message)| (claim.token, message.place));

        let keys = acked.iter().filter_map(|(_, it)| it.key.as_deref());
        let mut plan = Vec::new();
        plan.u48(acked.iter().map(|(claim, _)| claim.marks).min()?)
            .u16(keys.clone().count());
        for run in acked.chunk_by(|a, b| a.0.token == b.0.token && a.1.place + 1 == b.1.place) {
            plan.raw(&run[0].0.token.to_be_bytes()).u16(6 * run.len());
            for (_, message) in run {
                plan.u48(message.id.0);
            }
        }
        command.arg(plan.as_slice());
        for key in keys {
            command.arg(key);
        }
        for entry in acked.iter().filter_map(|(_, it)| it.index_entry.as_deref()) {
            command.arg(entry);
        }
        Some(())
    }
}

fn index_entry(entry: &Entry) -> Option<Vec<u8>> {
    let group = entry.group.as_deref()?;
    let mut packed = Vec::with_capacity(group.len() + 15);
    pack_group_section(&mut packed, group)
        .time(entry.deadline)
        .u48(entry.id.0);
    Some(packed)
}
