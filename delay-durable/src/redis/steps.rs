//! Each step as a script's request and result. The script's header describes both.

use std::time::Duration;

use redis::Value;
use tokio::sync::watch;

use super::wire::{Pack, Reader, convert, stored_rules, unreadable};
use super::{RedisStore, catalog, put, record, scripts};
use crate::store::{
    Action, Claim, Claimed, Cleared, Edit, Edited, List, Page, Put, PutReply, Retime, Retimed,
    Rules, Scope, Settle, Settled, Stale, Step, Store, Successor, Times,
};
use crate::{Entry, Result, State, Stats, Target, Timestamp, When};

/// `BATCH` in `lua/lib/messages.lua`. It keeps the slowest script to a few milliseconds.
const BATCH: usize = 256;
/// In the order of their numbers in the scripts.
const STATES: [State; 3] = [State::Waiting, State::InFlight, State::Dead];

impl Store for RedisStore {
    fn max_batch(&self) -> usize {
        BATCH
    }

    /// One batch is packed and sent while the server works on the other.
    fn max_parallel(&self) -> usize {
        2
    }

    fn put<'a>(&'a self, queue: &'a str, puts: Vec<Put>) -> Step<'a, PutReply> {
        Box::pin(put::put(&self.runner, queue, puts))
    }

    fn edit<'a>(&'a self, queue: &'a str, edits: Vec<Edit>) -> Step<'a, Vec<Edited>> {
        let request = self.runner.request(&scripts::EDIT, queue, |fields| {
            fields.u16(edits.len());
            for edit in &edits {
                match edit {
                    Edit::Cancel(target) => fields.u8(0).target(target),
                    Edit::Reschedule(target, timing) => fields.u8(1).target(target).timing(*timing),
                    Edit::Revive(target, timing) => fields.u8(2).target(target).timing(*timing),
                };
            }
        });
        Box::pin(async move {
            let result: Vec<u8> = request.send().await?;
            Reader(&result).rest(|reader| match reader.number(1)? {
                0 => reader.time().map(Edited::Done),
                1 => Ok(Edited::InFlight),
                2 => Ok(Edited::NotFound),
                3 => Ok(Edited::KeyTaken),
                _ => reader.stale().map(Edited::Stale),
            })
        })
    }

    fn claim<'a>(&'a self, queue: &'a str, claim: Claim) -> Step<'a, Claimed> {
        let request = self.runner.request(&scripts::CLAIM, queue, |fields| {
            fields
                .raw(&claim.token.to_be_bytes())
                .u16(claim.limit.min(BATCH));
            fields.when(When::After(claim.lease));
        });
        Box::pin(async move {
            type Reply = (
                Vec<u8>,
                Value,
                Vec<(String, Vec<u8>)>,
                Option<u64>,
                Option<String>,
                Option<u64>,
            );
            let (clock, entries, rules, next, retiming, marks): Reply = request.send().await?;
            let entries = record::entries(entries, State::InFlight)?;
            if !entries.is_empty() {
                self.hints.delivered(queue);
            }
            if let Some(marks) = marks {
                self.claims.remember(queue, claim.token, marks, &entries);
            }
            let rules = rules
                .into_iter()
                .map(|(group, it)| Ok((group, stored_rules(&it)?)));
            Ok(Claimed {
                now: Reader(&clock).clock()?,
                entries,
                rules: rules.collect::<Result<_>>()?,
                next: next.map(Timestamp::from_millis),
                retiming,
            })
        })
    }

    fn settle<'a>(&'a self, queue: &'a str, settles: Vec<Settle>) -> Step<'a, Vec<Settled>> {
        let mut request = self.runner.request(&scripts::SETTLE, queue, |fields| {
            fields.u16(6 * settles.len());
            for settle in &settles {
                fields.u48(settle.id.0);
            }
            for alike in settles.chunk_by(|a, b| a.token == b.token && a.action == b.action) {
                let Settle { token, action, .. } = &alike[0];
                pack_action(fields.u16(alike.len()).raw(&token.to_be_bytes()), action);
            }
        });
        self.claims.add_plan(&mut request.command, queue, &settles);
        Box::pin(async move {
            let result: Vec<u8> = request.send().await?;
            Reader(&result).rest(|reader| match reader.number(1)? {
                0 => Ok(Settled::Done),
                1 => Ok(Settled::Lost),
                _ => reader.stale().map(Settled::Stale),
            })
        })
    }

    fn find<'a>(&'a self, queue: &'a str, target: Target) -> Step<'a, Option<Entry>> {
        let request = self.runner.request(&scripts::FIND, queue, |fields| {
            fields.target(&target);
        });
        Box::pin(async move {
            let Some((state, entries)) = request.send::<Option<(usize, Value)>>().await? else {
                return Ok(None);
            };
            Ok(record::entries(entries, *STATES.get(state).ok_or_else(unreadable)?)?.pop())
        })
    }

    fn list<'a>(&'a self, queue: &'a str, list: List) -> Step<'a, Page> {
        let state = STATES.iter().position(|&state| state == list.state);
        let request = self.runner.request(&scripts::LIST, queue, |fields| {
            fields
                .u8(state.expect("every state is listed") as u8)
                .text(list.group.as_deref());
            fields.u16(list.limit.min(BATCH)).cursor(list.after);
        });
        Box::pin(async move {
            let (entries, next): (Value, Option<Vec<u8>>) = request.send().await?;
            Ok(Page {
                entries: record::entries(entries, list.state)?,
                next: next.map(|next| Reader(&next).cursor()).transpose()?,
            })
        })
    }

    fn clear<'a>(&'a self, queue: &'a str, scope: Scope) -> Step<'a, Cleared> {
        let request = self.runner.request(&scripts::CLEAR, queue, |fields| {
            match &scope {
                Scope::Group(group) => fields.u8(0).text(Some(group)),
                Scope::Dead => fields.u8(1).text(None),
                Scope::All => fields.u8(2).text(None),
            };
        });
        Box::pin(async move {
            let result: Vec<u8> = request.send().await?;
            let mut reader = Reader(&result);
            Ok(Cleared {
                removed: reader.number(2)?,
                in_flight: reader.number(2)?,
                more: reader.number(1)? == 1,
            })
        })
    }

    fn stats<'a>(&'a self, queue: &'a str) -> Step<'a, Stats> {
        let request = self.runner.request(&scripts::STATS, queue, |_| {});
        Box::pin(async move {
            let (waiting, due, in_flight, dead, age, paused) = request.send().await?;
            let oldest_due = convert::<Option<u64>>(age)?.map(Duration::from_millis);
            Ok(Stats {
                waiting,
                due,
                in_flight,
                dead,
                oldest_due,
                paused,
            })
        })
    }

    fn set_paused<'a>(&'a self, queue: &'a str, paused: bool) -> Step<'a, ()> {
        let request = self.runner.request(&scripts::SET_PAUSED, queue, |fields| {
            fields.u8(paused.into());
        });
        Box::pin(request.send())
    }

    fn rules<'a>(&'a self, queue: &'a str, group: &'a str) -> Step<'a, Option<Rules>> {
        Box::pin(async move { Ok(self.clock_and_rules(queue, Some(group)).await?.rules) })
    }

    fn set_rules<'a>(
        &'a self,
        queue: &'a str,
        group: &'a str,
        rules: Option<Vec<u8>>,
    ) -> Step<'a, ()> {
        let request = self.runner.request(&scripts::SET_RULES, queue, |fields| {
            fields.text(Some(group)).optional(rules.as_deref());
        });
        Box::pin(request.send())
    }

    fn retime<'a>(
        &'a self,
        queue: &'a str,
        group: &'a str,
        done: Option<Retimed>,
    ) -> Step<'a, Option<Retime>> {
        let request = self.runner.request(&scripts::RETIME, queue, |fields| {
            let done = done.as_ref();
            let moves = done.map_or(&[][..], |done| &done.moves);
            fields
                .text(Some(group))
                .u48(done.map_or(0, |done| done.pass));
            fields
                .cursor(done.map(|done| done.through))
                .u16(moves.len());
            for times in moves {
                fields
                    .u48(times.id.0)
                    .time(times.wanted)
                    .time(times.deadline);
            }
        });
        Box::pin(async move {
            let result: Vec<u8> = request.send().await?;
            (!result.is_empty())
                .then(|| read_retime(Reader(&result)))
                .transpose()
        })
    }

    fn now<'a>(&'a self, queue: &'a str) -> Step<'a, Duration> {
        Box::pin(async move { Ok(self.clock_and_rules(queue, None).await?.now) })
    }

    fn queues(&self) -> Step<'_, Vec<String>> {
        Box::pin(catalog::queues(&self.runner.network))
    }

    fn watch(&self, queue: &str) -> watch::Receiver<()> {
        self.hints.watch(queue)
    }
}

impl RedisStore {
    async fn clock_and_rules(&self, queue: &str, group: Option<&str>) -> Result<Stale> {
        let request = self.runner.request(&scripts::RULES, queue, |fields| {
            fields.text(group);
        });
        Reader(&request.send::<Vec<u8>>().await?).stale()
    }
}

fn pack_action(fields: &mut Vec<u8>, action: &Action) {
    let successor = match action {
        Action::Ack { next } => {
            fields.u8(next.is_some().into());
            next
        }
        Action::Extend(lease) => {
            fields.u8(2).when(When::After(*lease));
            &None
        }
        Action::Requeue {
            timing,
            refund,
            error,
        } => {
            fields
                .u8(3)
                .u8((*refund).into())
                .optional(error.as_deref().map(str::as_bytes));
            fields.timing(*timing);
            &None
        }
        Action::Bury {
            refund,
            error,
            next,
        } => {
            fields.u8(4 + u8::from(next.is_some())).u8((*refund).into());
            fields.optional(Some(error.as_bytes()));
            next
        }
    };
    if let Some(Successor { timing, repeat }) = successor.as_deref() {
        fields.timing(*timing).optional(Some(repeat));
    }
}

fn read_retime(mut reader: Reader<'_>) -> Result<Retime> {
    Ok(Retime {
        pass: reader.number(6)?,
        now: reader.clock()?,
        rules: reader.rules()?,
        through: reader.cursor()?,
        messages: reader.rest(|reader| {
            Ok(Times {
                id: reader.id()?,
                wanted: reader.time()?,
                deadline: reader.time()?,
            })
        })?,
    })
}
