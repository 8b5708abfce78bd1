//! `repeat`: declares a recurring message.

use delay_durable::{Outcome, Recurrence, Recurring};
use jiff::tz::TimeZone;

use super::PREVIEW;
use crate::args::Repeat;
use crate::failure::Result;
use crate::store::Location;
use crate::terminal::say;
use crate::time::{on_the_clock, relative};

pub async fn run(store: &Location, args: Repeat) -> Result {
    let rule = match args.every {
        Some(interval) => Recurrence::every(interval)?,
        None => Recurrence::cron(
            &args.cron.unwrap_or_default(),
            &args.zone.unwrap_or_default(),
        )?,
    };
    let mut recurring = Recurring::new(&args.key, rule.clone(), args.payload.into_encoded_bytes());
    if args.catch_up {
        recurring = recurring.catch_up();
    }
    let queue = store.queue(&args.queue).await?;
    let mut quiet = None;
    if let Some(group) = &args.group {
        recurring = recurring.group(group);
        quiet = queue.quiet_hours(group).await?;
    }
    let now = queue.now().await?;
    let scheduled = queue.repeat(recurring).await?;
    let change = match scheduled.outcome {
        Outcome::Created => "repeats",
        Outcome::Replaced => "now repeats",
        Outcome::Kept => "already repeats",
    };
    say(format_args!("{:?} {change}: {rule}\nnext runs:", args.key))?;

    // An interval counts from the time that the first run stands for, which may not be its deadline.
    let stored = queue
        .get(scheduled.id)
        .await?
        .and_then(|entry| entry.recurrence());
    let mut occurrence = stored
        .map_or(scheduled.deadline, |(_, occurrence)| occurrence)
        .into();
    let mut run = jiff::Timestamp::from(scheduled.deadline);
    let zone = rule
        .zone()
        .or(quiet.as_ref().map(|quiet| quiet.hours.zone()))
        .cloned()
        .unwrap_or(TimeZone::UTC);
    for _ in 0..PREVIEW {
        let is_held = run > occurrence
            && quiet
                .as_ref()
                .is_some_and(|quiet| quiet.hours.is_quiet(occurrence));
        let held = if is_held { ", held by quiet hours" } else { "" };
        say(format_args!(
            "  {}  ({}{held})",
            on_the_clock(run, &zone),
            relative(run.into(), now)
        ))?;

        let covered = if args.catch_up {
            occurrence
        } else {
            run.max(now.into())
        };
        let Some(next) = rule.next_skipping_missed(occurrence, covered) else {
            break;
        };
        occurrence = next;
        run = quiet
            .as_ref()
            .map_or(next, |quiet| quiet.hours.next_allowed(next));
    }
    Ok(())
}
