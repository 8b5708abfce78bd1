//! A second process that produces and consumes until it is killed, and prints what it saw.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Result, bail};

use super::journal::Event;
use super::user;

/// Few enough that its output fits in the pipe, which is read only after the kill.
const MESSAGES: usize = 50;

pub struct Victim(Child);

impl Victim {
    pub fn start(location: &str) -> Result<Self> {
        let child = Command::new(std::env::current_exe()?)
            .args(["--as-victim", location])
            .stdout(Stdio::piped())
            .spawn()?;
        Ok(Self(child))
    }

    /// `kill -9`. Returns what the process had reported.
    pub fn kill(mut self) -> Result<Vec<Event>> {
        if let Some(status) = self.0.try_wait()? {
            bail!("the second process ended by itself, with {status}");
        }
        self.0.kill()?;
        let output = self.0.wait_with_output()?.stdout;
        let events = serde_json::Deserializer::from_slice(&output).into_iter();
        Ok(events.collect::<Result<_, _>>()?)
    }
}

pub fn run(location: &str) -> Result<()> {
    super::runtime()?.block_on(async {
        let queue = user::open(location).await?;
        let worker = tokio::spawn(user::work(queue.clone(), report));
        for _ in 0..MESSAGES {
            let deadline = user::soon();
            let (id, message) = user::message(deadline);
            user::persist(|| queue.schedule(message.clone())).await?;
            report(Event::Stored { id, deadline });
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        worker.await?
    })
}

/// One write for each event, so that a kill never leaves half of one.
fn report(event: Event) {
    let line = serde_json::json!(event).to_string() + "\n";
    if std::io::stdout().write_all(line.as_bytes()).is_err() {
        // Nobody is left to kill this process.
        std::process::exit(1);
    }
}
