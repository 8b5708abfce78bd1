//! The commands that change stored messages, or a queue's state.

use delay_durable::{CancelOutcome, RescheduleOutcome, RetryOutcome, Target};

use crate::args::{Cancel, Purge, Reschedule, Retry};
use crate::failure::{Failure, Result, Status};
use crate::store::Location;
use crate::terminal::{counted, say};
use crate::time::due;

fn named(target: &Target) -> String {
    match target {
        Target::Key(key) => format!("{key:?}"),
        Target::Id(id) => format!("message {id}"),
    }
}

fn not_found(name: &str, place: &str, queue: &str) -> Result {
    Err(Failure::new(
        Status::NotFound,
        format!("{name} was not found {place} {queue:?}"),
    ))
}

fn wrong_state(message: String) -> Result {
    Err(Failure::new(Status::WrongState, message))
}

pub async fn cancel(store: &Location, args: Cancel) -> Result {
    let queue = store.existing_queue(&args.queue).await?;
    let Some(target) = args.message.target() else {
        let found = queue.cancel_group(&args.group.unwrap_or_default()).await?;
        let cancelled = counted(found.cancelled, "message");
        return match found.in_flight {
            0 => say(format_args!("cancelled {cancelled}")),
            more => say(format_args!(
                "cancelled {cancelled}; {more} in flight will not be retried"
            )),
        };
    };
    let name = named(&target);
    match queue.cancel(target).await? {
        CancelOutcome::Cancelled => say(format_args!("cancelled {name}")),
        CancelOutcome::InFlight => wrong_state(format!(
            "{name} is in flight; it will not be retried or repeated"
        )),
        CancelOutcome::NotFound => not_found(&name, "in the queue", &args.queue),
    }
}

pub async fn reschedule(store: &Location, args: Reschedule) -> Result {
    let queue = store.existing_queue(&args.queue).await?;
    let target = args
        .message
        .target()
        .expect("the parser requires a key or an id");
    let name = named(&target);
    match queue.reschedule(target, args.deadline.when()).await? {
        RescheduleOutcome::Rescheduled(deadline) => say(format_args!(
            "rescheduled {name}, {}",
            due(deadline, &queue).await
        )),
        RescheduleOutcome::InFlight => {
            wrong_state(format!("{name} is in flight, and was not rescheduled"))
        }
        RescheduleOutcome::NotFound => not_found(&name, "in the queue", &args.queue),
    }
}

pub async fn retry(store: &Location, args: Retry) -> Result {
    let queue = store.existing_queue(&args.queue).await?;
    let Some(target) = args.message.target() else {
        let done = queue.retry_all_dead().await?;
        let retried = counted(done.retried, "dead letter");
        return match done.key_taken {
            0 => say(format_args!("retried {retried}")),
            left => say(format_args!(
                "retried {retried}; left {left} whose key another message has"
            )),
        };
    };
    let name = named(&target);
    match queue.retry_dead(target).await? {
        RetryOutcome::Retried => say(format_args!("retried {name}")),
        RetryOutcome::KeyTaken => wrong_state(format!(
            "{name} was not retried: another message is waiting or in flight under its key"
        )),
        RetryOutcome::NotFound => not_found(&name, "among the dead letters of", &args.queue),
    }
}

pub async fn purge(store: &Location, args: Purge) -> Result {
    let queue = store.existing_queue(&args.queue).await?;
    let purged = if args.all {
        counted(queue.purge_all().await?, "message")
    } else {
        counted(queue.purge_dead().await?, "dead letter")
    };
    say(format_args!("purged {purged}"))
}

pub async fn pause(store: &Location, queue: &str) -> Result {
    store.queue(queue).await?.pause().await?;
    say(format_args!("paused {queue:?}"))
}

pub async fn resume(store: &Location, queue: &str) -> Result {
    store.existing_queue(queue).await?.resume().await?;
    say(format_args!("resumed {queue:?}"))
}
