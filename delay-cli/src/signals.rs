//! Ctrl-C and SIGTERM, for the commands that have something to finish first.

use std::io;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlBreak, CtrlC, ctrl_break, ctrl_c};

use crate::failure::{Failure, Result, Status};

/// From its creation on, a signal no longer ends the process.
pub struct Signals {
    #[cfg(unix)]
    listeners: (Signal, Signal),
    #[cfg(windows)]
    listeners: (CtrlC, CtrlBreak),
}

impl Signals {
    pub fn listen() -> Result<Self> {
        Self::register().map_err(|error| {
            Failure::new(
                Status::Failed,
                format!("cannot listen for signals: {error}"),
            )
        })
    }

    fn register() -> io::Result<Self> {
        #[cfg(unix)]
        let listeners = (
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        );
        #[cfg(windows)]
        let listeners = (ctrl_c()?, ctrl_break()?);
        Ok(Self { listeners })
    }

    /// Waits for a signal, and returns the exit status that stands for it. Safe to drop.
    pub async fn next(&mut self) -> Status {
        tokio::select! {
            _ = self.listeners.0.recv() => Status::Interrupted,
            _ = self.listeners.1.recv() => Status::Terminated,
        }
    }
}
