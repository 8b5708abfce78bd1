//! The request and result of `lua/put.lua`.

use std::collections::HashMap;

use super::runner::Runner;
use super::wire::{Pack, Reader, unreadable};
use super::{record, scripts};
use crate::store::{Conflict, Put, PutReply};
use crate::{Outcome, Result, Scheduled};

pub(super) async fn put(runner: &Runner, queue: &str, puts: Vec<Put>) -> Result<PutReply> {
    if puts.is_empty() {
        return Ok(PutReply::Stored(Vec::new()));
    }
    let mut checks: Vec<_> = puts
        .iter()
        .map(|put| (put.group.as_deref(), put.timing.version))
        .filter(|&check| check != (None, 0))
        .collect();
    checks.sort_unstable();
    checks.dedup();

    let mut request = runner.request(&scripts::PUT, queue, |fields| {
        fields.u16(puts.len()).u16(checks.len());
        for &(group, version) in &checks {
            fields.text(group).u48(version);
        }
        puts.iter().for_each(|put| pack_fields(fields, put));
    });
    add_arguments(&mut request.command, &puts);
    let result: Vec<u8> = request.send().await?;

    let mut reader = Reader(&result);
    if reader.number(1)? == 0 {
        return reader.rest(read_scheduled).map(PutReply::Stored);
    }
    let (now, mut rules) = (reader.clock()?, HashMap::new());
    for (group, _) in checks {
        if let (Some(group), Some(found)) = (group, reader.rules()?) {
            rules.insert(group.to_owned(), found);
        }
    }
    Ok(PutReply::Stale { puts, now, rules })
}

fn pack_fields(fields: &mut Vec<u8>, put: &Put) {
    let plain = record::is_plain(put);
    fields.u8(match put.conflict {
        Conflict::Replace => 0,
        Conflict::Keep => 1,
        Conflict::ReplaceOnly(_) => 2,
    });
    fields.u8((!plain).into()).when(put.timing.wanted);
    if !plain {
        fields
            .time(put.timing.held_until)
            .text(put.group.as_deref());
        fields.u8(record::blob(put).is_some().into());
    }
    if let Conflict::ReplaceOnly(only) = put.conflict {
        fields.u48(only.map_or(0, |id| id.0));
    }
}

fn add_arguments(command: &mut redis::Cmd, puts: &[Put]) {
    for put in puts {
        command.arg(put.key.as_deref().unwrap_or_default());
    }
    let mut part = Vec::new();
    for put in puts {
        part.clear();
        record::pack_after_deadline(&mut part, put);
        command.arg(part.as_slice());
    }
    for put in puts.iter().filter(|put| !record::is_plain(put)) {
        part.clear();
        record::pack_after_wanted(&mut part, put);
        // `None` adds no argument.
        command.arg(part.as_slice()).arg(record::blob(put));
    }
}

fn read_scheduled(reader: &mut Reader<'_>) -> Result<Scheduled> {
    Ok(Scheduled {
        id: reader.id()?,
        deadline: reader.time()?,
        outcome: match reader.number(1)? {
            0 => Outcome::Created,
            1 => Outcome::Replaced,
            2 => Outcome::Kept,
            _ => return Err(unreadable()),
        },
    })
}
