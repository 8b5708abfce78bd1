//! `quiet`: sets, clears or shows a group's quiet hours.

use delay_calendar::format_duration;
use delay_durable::{Quiet, QuietHours, Timestamp};

use super::PREVIEW;
use crate::args;
use crate::failure::{Failure, Result, Status};
use crate::store::Location;
use crate::terminal::say;
use crate::time::{on_the_clock, relative};

pub async fn run(store: &Location, args: args::Quiet) -> Result {
    let group = &args.group;
    let Some(zone) = &args.zone else {
        let queue = store.existing_queue(&args.queue).await?;
        if args.clear {
            queue.clear_quiet_hours(group).await?;
            return say(format_args!("cleared the quiet hours of {group:?}"));
        }
        return match queue.quiet_hours(group).await? {
            Some(quiet) => show(group, &quiet, queue.now().await?),
            None => say(format_args!("{group:?} has no quiet hours")),
        };
    };

    let hours = QuietHours::new(zone, &args.windows)?;
    // Most likely an unset shell variable.
    if hours.windows().len() == 0 {
        return Err(Failure::new(
            Status::Usage,
            "the window is empty; to remove quiet hours, use --clear",
        ));
    }
    check_quoting(&args.windows)?;
    let quiet = Quiet {
        hours,
        spread: args.spread.unwrap_or_default(),
    };
    let queue = store.queue(&args.queue).await?;
    let now = queue.now().await?;
    queue.set_quiet_hours(group, quiet.clone()).await?;
    show(group, &quiet, now)
}

/// Without its quotes, `sat,sun 00:00-10:00` would be all weekend and every morning.
fn check_quoting(windows: &[String]) -> Result {
    for [first, second] in windows.array_windows() {
        let joined = format!("{first} {second}");
        // Days alone mean the same together or apart.
        if joined.contains(char::is_numeric)
            && QuietHours::new("UTC", [&joined]).is_ok_and(|hours| hours.windows().len() == 1)
        {
            let message = format!(
                "write \"{joined}\" in quotes for one window, or \"{first}; {second}\" for two"
            );
            return Err(Failure::new(Status::Usage, message));
        }
    }
    Ok(())
}

fn show(group: &str, Quiet { hours, spread }: &Quiet, now: Timestamp) -> Result {
    say(format_args!("{group:?} is quiet {hours}"))?;
    if !spread.is_zero() {
        say(format_args!(
            "held messages are spread over {} after each window",
            format_duration(*spread)
        ))?;
    }
    let periods: Vec<_> = hours.periods_from(now.into()).take(PREVIEW).collect();
    say(if periods.is_empty() {
        "all of these windows are in the past"
    } else {
        "next quiet periods:"
    })?;
    for period in periods {
        let [start, end] = [period.start, period.end].map(|time| on_the_clock(time, hours.zone()));
        say(format_args!(
            "  {start} to {end}  ({})",
            relative(period.start.into(), now)
        ))?;
    }
    Ok(())
}
