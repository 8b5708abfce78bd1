//! `list` and `stats`.

use std::io::{self, Write};

use delay_durable::{Entry, MAX_NAME_BYTES, State, Timestamp};
use serde::Serialize;

use crate::args::{List, Stats};
use crate::failure::Result;
use crate::jsonl::write;
use crate::store::Location;
use crate::table::{Table, cell};
use crate::terminal::note;
use crate::time::{relative, roughly};

/// In terminal columns.
const NAME_WIDTH: usize = 48;
const TEXT_WIDTH: usize = 60;
const NOTHING: &str = "-";

pub async fn list(store: &Location, args: List) -> Result {
    let queue = store.existing_queue(&args.queue).await?;
    let (state, noun) = match (args.dead, args.in_flight) {
        (true, _) => (State::Dead, "dead letters"),
        (_, true) => (State::InFlight, "messages in flight"),
        _ => (State::Waiting, "waiting messages"),
    };
    let mut list = delay_durable::List::new(state);
    if let Some(group) = args.group {
        list = list.group(group);
    }
    let now = queue.now().await?;
    let mut table = Table::new(&[
        "ID", "DEADLINE", "DUE", "KEY", "GROUP", "ATTEMPTS", "PAYLOAD", "NOTE",
    ]);
    let limit = args.limit.unwrap_or(usize::MAX);
    let mut shown = 0;
    while shown < limit {
        let page = queue.list(list.clone().limit(limit - shown)).await?;
        shown += page.entries.len();
        if args.json {
            let mut lines = Vec::new();
            page.entries
                .iter()
                .for_each(|entry| write::message(&mut lines, entry));
            io::stdout().write_all(&lines)?;
        } else if shown == 0 {
            note(format_args!("no {noun}"));
        } else {
            page.entries
                .iter()
                .for_each(|entry| table.push(row(entry, now)));
            table.print()?;
        }
        let Some(cursor) = page.next else { break };
        list = list.after(cursor);
    }
    Ok(())
}

fn row(entry: &Entry, now: Timestamp) -> Vec<String> {
    let name =
        |name: &Option<String>| cell(name.as_deref().unwrap_or(NOTHING).as_bytes(), NAME_WIDTH);
    let is_held = entry.state == State::Waiting && entry.deadline > entry.wanted;
    let notes = [
        entry.cancelled.then(|| "cancelled".to_owned()),
        is_held.then(|| format!("held, wanted at {}", entry.wanted)),
        entry.recurrence().map(|(rule, _)| rule.to_string()),
        entry
            .error
            .as_ref()
            .map(|error| cell(error.as_bytes(), 2 * TEXT_WIDTH)),
    ];
    vec![
        entry.id.to_string(),
        entry.deadline.to_string(),
        relative(entry.deadline, now),
        name(&entry.key),
        name(&entry.group),
        entry.attempts.to_string(),
        cell(&entry.payload, TEXT_WIDTH),
        notes.into_iter().flatten().collect::<Vec<_>>().join("; "),
    ]
}

#[derive(Serialize)]
struct StatsLine<'a> {
    queue: &'a str,
    waiting: u64,
    due: u64,
    in_flight: u64,
    dead: u64,
    oldest_due_ms: Option<u128>,
    paused: bool,
}

pub async fn stats(store: &Location, args: Stats) -> Result {
    let client = store.existing().await?;
    let names = match args.queue {
        Some(name) => vec![name],
        None => client.queues().await?,
    };
    let mut table = Table::new(&[
        "QUEUE",
        "WAITING",
        "DUE",
        "IN FLIGHT",
        "DEAD",
        "OLDEST DUE",
        "STATE",
    ]);
    let mut lines = Vec::new();
    for queue in &names {
        let delay_durable::Stats {
            waiting,
            due,
            in_flight,
            dead,
            oldest_due,
            paused,
        } = client.queue(queue)?.stats().await?;
        if args.json {
            let oldest_due_ms = oldest_due.map(|age| age.as_millis());
            write::value(
                &mut lines,
                &StatsLine {
                    queue,
                    waiting,
                    due,
                    in_flight,
                    dead,
                    oldest_due_ms,
                    paused,
                },
            );
        } else {
            let mut row = vec![cell(queue.as_bytes(), MAX_NAME_BYTES)];
            row.extend([waiting, due, in_flight, dead].map(|count| count.to_string()));
            row.push(oldest_due.map_or(NOTHING.to_owned(), roughly));
            row.push(if paused { "paused" } else { "active" }.to_owned());
            table.push(row);
        }
    }
    Ok(if args.json {
        io::stdout().write_all(&lines)
    } else {
        table.print()
    }?)
}
