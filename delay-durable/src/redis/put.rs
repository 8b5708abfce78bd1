//! The request and result of `lua/put.lua`.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::runner::Runner;
use super::wire::{Pack, Reader, unreadable};
use super::{record, scripts};
use crate::store::{Conflict, Put, PutReply};
use crate::{Id, Outcome, Result, Scheduled, Timestamp, When};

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
        let ruled = checks.iter().any(|&(_, version)| version > 0);
        fields.u16(puts.len()).u16(checks.len()).u8(ruled.into());
        for &(_, version) in &checks {
            fields.u48(version);
        }
        pack_runs(fields, &puts);
    });
    add_arguments(&mut request.command, &puts, &checks);
    let result: Vec<u8> = request.send().await?;

    let mut reader = Reader(&result);
    let (stale, now) = (reader.number(1)? == 1, reader.clock()?);
    if !stale {
        return read_scheduled(reader, &puts, now).map(PutReply::Stored);
    }
    let mut rules = HashMap::new();
    for (group, _) in checks {
        if let (Some(group), Some(found)) = (group, reader.rules()?) {
            rules.insert(group.to_owned(), found);
        }
    }
    Ok(PutReply::Stale { puts, now, rules })
}

/// What the script reads once for neighbouring messages that have it in common.
#[derive(PartialEq)]
struct Run {
    conflict: Conflict,
    repeats_key: bool,
    wanted: When,
    held_until: Timestamp,
    /// Whether the record is full, has a group, and has a blob.
    shape: [bool; 3],
}

fn pack_runs(fields: &mut Vec<u8>, puts: &[Put]) {
    let mut keys = HashSet::with_capacity(puts.len());
    let runs = puts.iter().map(|put| Run {
        conflict: put.conflict,
        repeats_key: put.key.as_deref().is_some_and(|key| !keys.insert(key)),
        wanted: put.timing.wanted,
        held_until: put.timing.held_until,
        shape: [
            !record::is_plain(put),
            put.group.is_some(),
            record::blob(put).is_some(),
        ],
    });
    for alike in runs.collect::<Vec<_>>().chunk_by(Run::eq) {
        let run = &alike[0];
        let (conflict, only) = match run.conflict {
            Conflict::Replace => (0, None),
            Conflict::Keep => (1, None),
            Conflict::ReplaceOnly(only) => (2, only),
        };
        fields
            .u16(alike.len())
            .u8(conflict)
            .u48(only.map_or(0, |id| id.0));
        fields.u8(run.repeats_key.into()).when(run.wanted);
        fields.time(run.held_until).raw(&run.shape.map(u8::from));
    }
}

fn add_arguments(command: &mut redis::Cmd, puts: &[Put], checks: &[(Option<&str>, u64)]) {
    for put in puts {
        command.arg(put.key.as_deref().unwrap_or_default());
    }
    let mut part = Vec::new();
    for put in puts {
        part.clear();
        record::pack_tail(&mut part, put);
        command.arg(part.as_slice());
    }
    for (group, _) in checks {
        part.clear();
        command.arg(
            part.u8(b'r')
                .raw(group.unwrap_or_default().as_bytes())
                .as_slice(),
        );
    }
    for put in puts {
        if let Some(group) = &put.group {
            part.clear();
            command.arg(record::pack_group_section(&mut part, group).as_slice());
        }
        if let Some(blob) = record::blob(put) {
            command.arg(blob);
        }
    }
}

fn read_scheduled(mut reader: Reader<'_>, puts: &[Put], now: Duration) -> Result<Vec<Scheduled>> {
    let ids = reader.id()?.0 + 1..;
    let created = |(id, put): (u64, &Put)| Scheduled {
        id: Id(id),
        deadline: put.timing.resolve(now).1,
        outcome: Outcome::Created,
    };
    let mut answers: Vec<_> = ids.zip(puts).map(created).collect();
    while !reader.0.is_empty() {
        let place = reader.number(2)? as usize;
        let answer = answers
            .get_mut(place.wrapping_sub(1))
            .ok_or_else(unreadable)?;
        match (reader.number(1)?, reader.id()?, reader.time()?) {
            (1, ..) => answer.outcome = Outcome::Replaced,
            (_, id, deadline) => {
                *answer = Scheduled {
                    id,
                    deadline,
                    outcome: Outcome::Kept,
                }
            }
        }
    }
    Ok(answers)
}
