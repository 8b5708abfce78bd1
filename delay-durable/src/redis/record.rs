//! A message's record. `lua/lib/messages.lua` reads and writes the same layout.

use redis::Value;

use super::wire::{Pack, Reader, convert, string, unreadable};
use crate::store::Put;
use crate::{Entry, Id, Result, State, Timestamp};

/// A longer payload is kept apart as a blob, so that records stay cheap to read and rewrite.
pub(super) const MAX_INLINE_BYTES: usize = 1024;

/// Whether the short form of a record can hold this message.
pub(super) fn is_plain(put: &Put) -> bool {
    put.group.is_none()
        && put.repeat.is_none()
        && put.timing.held_until == Timestamp::EPOCH
        && blob(put).is_none()
}

pub(super) fn blob(put: &Put) -> Option<&[u8]> {
    (put.payload.len() > MAX_INLINE_BYTES).then_some(&put.payload)
}

/// How the entries of a group's messages start in the index.
pub(super) fn pack_group_section<'a>(buffer: &'a mut Vec<u8>, group: &str) -> &'a mut Vec<u8> {
    buffer.u8(b'g').text(Some(group))
}

/// A new record from its key on. The script knows the times, and adds what comes before.
pub(super) fn pack_tail(buffer: &mut Vec<u8>, put: &Put) {
    buffer.text(put.key.as_deref());
    if is_plain(put) {
        buffer.raw(&put.payload);
        return;
    }
    let (attempts, mark, error) = (0, 0, None);
    buffer.u32(attempts).u8(mark).text(put.group.as_deref());
    buffer
        .u32(blob(put).map_or(0, <[u8]>::len))
        .optional(put.repeat.as_deref())
        .optional(error);
    if blob(put).is_none() {
        buffer.raw(&put.payload);
    }
}

/// Reads the `entries` of `lua/lib/entries.lua`.
pub(super) fn entries(reply: Value, state: State) -> Result<Vec<Entry>> {
    let (ids, records, blobs): (Vec<u8>, Vec<Value>, Vec<Value>) = convert(reply)?;
    let (mut ids, mut blobs) = (Reader(&ids), blobs.into_iter());
    let mut entries = Vec::with_capacity(records.len());
    for record in records {
        let id = ids.id()?;
        let entry = match record {
            Value::BulkString(record) => parse(id, record, state, &mut blobs)?,
            _ => None,
        };
        match entry {
            Some(entry) => entries.push(entry),
            None => tracing::error!(%id, "a message's data was evicted or deleted from Redis"),
        }
    }
    Ok(entries)
}

fn parse(
    id: Id,
    mut record: Vec<u8>,
    state: State,
    blobs: &mut impl Iterator<Item = Value>,
) -> Result<Option<Entry>> {
    let mut reader = Reader(&record);
    let (form, deadline) = (reader.number(1)?, reader.time()?);
    let wanted = if form == 0 { deadline } else { reader.time()? };
    let mut entry = Entry {
        id,
        key: reader.text()?,
        group: None,
        payload: Vec::new(),
        state,
        deadline,
        wanted,
        attempts: 0,
        error: None,
        cancelled: false,
        repeat: None,
    };
    let mut blob_size = 0;
    match form {
        0 => {}
        1 => {
            entry.attempts = reader.number(4)? as u32;
            entry.cancelled = matches!(reader.number(1)?, 1 | 2);
            entry.group = reader.text()?;
            blob_size = reader.number(4)?;
            entry.repeat = reader.optional()?.map(<[u8]>::to_vec);
            entry.error = reader.optional()?.map(string).transpose()?;
        }
        _ => return Err(unreadable()),
    }
    if state == State::InFlight {
        entry.attempts = entry.attempts.saturating_add(1);
    }

    entry.payload = if blob_size == 0 {
        let head = record.len() - reader.0.len();
        record.drain(..head);
        record
    } else if let Some(Value::BulkString(blob)) = blobs.next() {
        blob
    } else {
        return Ok(None);
    };
    Ok(Some(entry))
}
