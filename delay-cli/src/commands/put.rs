//! `put`, for one message.

use std::io::{self, Write};

use delay_durable::{Message, Outcome, Scheduled, Timestamp, When};
use serde::Serialize;

use crate::args::Put;
use crate::failure::Result;
use crate::jsonl::read::Draft;
use crate::jsonl::write::{self, as_text};
use crate::store::Location;
use crate::terminal::say;
use crate::time::due;

/// What the options of `put` say about a message, unless the message says otherwise.
#[derive(Clone)]
pub struct Defaults {
    when: When,
    group: Option<String>,
    keep: bool,
}

impl Defaults {
    pub fn of(args: &Put) -> Self {
        Self {
            when: args.deadline.when(),
            group: args.group.clone(),
            keep: args.keep,
        }
    }

    /// A message that is known to be within the limits.
    pub fn message(&self, draft: Draft) -> delay_durable::Result<Message> {
        let mut message = Message::new(draft.payload).when(draft.when.unwrap_or(self.when));
        if let Some(key) = draft.key {
            message = message.key(key);
        }
        if let Some(group) = draft.group.or_else(|| self.group.clone()) {
            message = message.group(group);
        }
        if self.keep {
            message = message.keep_existing();
        }
        message.validate().map(|()| message)
    }
}

#[derive(Serialize)]
struct Receipt {
    id: u64,
    #[serde(serialize_with = "as_text")]
    deadline: Timestamp,
    outcome: &'static str,
}

pub async fn run(store: &Location, args: Put) -> Result {
    let defaults = Defaults::of(&args);
    let payload = args.payload.unwrap_or_default().into_encoded_bytes();
    let message = defaults.message(Draft {
        payload,
        when: None,
        key: args.key,
        group: None,
    })?;
    let queue = store.queue(&args.queue).await?;
    let Scheduled {
        id,
        deadline,
        outcome,
    } = queue.schedule(message).await?;

    let (outcome, summary) = match outcome {
        Outcome::Created => ("created", "scheduled"),
        Outcome::Replaced => ("replaced", "replaced the waiting message with"),
        Outcome::Kept => ("kept", "kept the waiting"),
    };
    if args.json {
        let mut line = Vec::new();
        write::value(
            &mut line,
            &Receipt {
                id: id.0,
                deadline,
                outcome,
            },
        );
        return Ok(io::stdout().write_all(&line)?);
    }
    say(format_args!(
        "{summary} message {id}, {}",
        due(deadline, &queue).await
    ))
}
