//! Runs a script on a queue, so that it takes effect once however often it is sent.

use std::sync::{Arc, Mutex};

use redis::{Cmd, FromRedisValue};

use super::catalog;
use super::keys::QueueKeys;
use super::net::{Call, Failure, Network};
use super::scripts::{Repeat, Script};
use super::wire::{Pack, convert};
use crate::{Clock, Result, Timestamp, lock};

pub(super) struct Runner {
    pub network: Arc<Network>,
    clock: Clock,
    idle_callers: Mutex<Vec<Caller>>,
}

/// Makes one call at a time and numbers them. A queue keeps each caller's latest result as its
/// receipt, so a repeat gets the same answer, and a copy that the network delayed is refused.
struct Caller {
    field: String,
    calls: u64,
}

/// A script's run, ready to be sent.
pub(super) struct Request<'a> {
    /// Takes any arguments that follow the packed fields.
    pub command: Cmd,
    runner: &'a Runner,
    queue: &'a str,
    script: &'static Script,
    caller: Option<Caller>,
}

impl Runner {
    pub fn new(network: Arc<Network>, clock: Clock) -> Self {
        Self {
            network,
            clock,
            idle_callers: Mutex::default(),
        }
    }

    /// `fields` packs the script's own part of the request.
    pub fn request<'a>(
        &'a self,
        script: &'static Script,
        queue: &'a str,
        fields: impl FnOnce(&mut Vec<u8>),
    ) -> Request<'a> {
        let caller = (script.repeat != Repeat::Harmless).then(|| self.next_caller());
        let (field, number) = caller.as_ref().map_or(("", 0), |it| (&it.field, it.calls));

        let manual_now = self.clock.manual_now();
        let mut packed = Vec::with_capacity(256);
        packed.u48(number).u8(manual_now.is_some().into());
        packed.time(manual_now.unwrap_or(Timestamp::EPOCH));
        fields(&mut packed);

        let mut command = Cmd::with_capacity(QueueKeys::COUNT + 8, 768 + packed.len());
        command
            .arg("EVALSHA")
            .arg(script.hash())
            .arg(QueueKeys::COUNT);
        QueueKeys::new(self.network.url(), queue).add_to(&mut command);
        command.arg(field).arg(packed.as_slice());
        Request {
            command,
            runner: self,
            queue,
            script,
            caller,
        }
    }

    fn next_caller(&self) -> Caller {
        let mut caller = lock(&self.idle_callers).pop().unwrap_or_else(|| Caller {
            field: format!("caller:{:016x}", crate::unique_bits()),
            calls: 0,
        });
        caller.calls += 1;
        caller
    }
}

impl Request<'_> {
    pub async fn send<T: FromRedisValue>(self) -> Result<T> {
        let network = &self.runner.network;
        let call = || Call {
            route: self.queue,
            command: &self.command,
            script: self.script.source,
            confirm: self.script.repeat == Repeat::Confirmed,
            announce_repeats: self.script.repeat == Repeat::Announced,
        };
        let mut created = false;
        loop {
            match network.call(call()).await {
                Err(Failure::NoQueue) if !created => {
                    Box::pin(catalog::create_queue(network, self.queue)).await?;
                    created = true;
                }
                outcome => return convert(outcome?),
            }
        }
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        if let Some(caller) = self.caller.take() {
            lock(&self.runner.idle_callers).push(caller);
        }
    }
}
