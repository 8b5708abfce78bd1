//! A durable queue, shared by this process, which lives through the whole run, and a second one,
//! which is killed in every round.

mod journal;
mod site;
mod user;
pub mod victim;

use std::sync::mpsc::{Receiver, channel};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, bail};
use delay_durable::{Message, Queue, QuietHours, Recurrence, Recurring, Timestamp};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use self::journal::{Event, now};
use self::site::Site;
use self::user::{message, persist, soon};
use self::victim::Victim;
use crate::gauges::Gauges;
use crate::layer::{Layer, Sabotage, eventually};

const STEPS: u64 = 5;
const HOUR_MILLIS: u64 = 3_600_000;

fn runtime() -> Result<Runtime> {
    Ok((Builder::new_multi_thread().worker_threads(2).enable_all()).build()?)
}

pub struct Durable {
    queue: Queue,
    worker: JoinHandle<Result<()>>,
    handled: Receiver<Event>,
    runtime: Runtime,
    site: Site,
}

impl Durable {
    pub fn on_sqlite() -> Result<Self> {
        Self::start(Site::File(tempfile::tempdir()?))
    }

    pub fn on_redis() -> Result<Self> {
        Self::start(Site::redis()?)
    }

    fn start(site: Site) -> Result<Self> {
        let runtime = runtime()?;
        let queue = runtime.block_on(user::open(&site.location()))?;
        let (sender, handled) = channel();
        let report = move |event| sender.send(event).unwrap_or_default();
        Ok(Self {
            worker: runtime.spawn(user::work(queue.clone(), report)),
            queue,
            handled,
            runtime,
            site,
        })
    }

    /// Waits until only the recurring message is left, and it has fired.
    fn settle(&mut self, events: &mut Vec<Event>) -> Result<()> {
        eventually(|| {
            sleep(Duration::from_millis(20));
            if self.worker.is_finished() {
                self.runtime.block_on(&mut self.worker)??;
                bail!("the worker stopped");
            }
            let stats = self.runtime.block_on(persist(|| self.queue.stats()))?;
            events.extend(self.handled.try_iter());
            if stats.waiting + stats.in_flight != 1 {
                return Ok(Some(format!("the queue did not drain: {stats:?}")));
            }
            let recurred = (events.iter()).any(|event| matches!(event, Event::Recurred { .. }));
            Ok((!recurred).then(|| "the recurring message stopped".into()))
        })?;
        self.runtime.block_on(persist(|| self.queue.purge_dead()))?;
        Ok(())
    }
}

impl Layer for Durable {
    fn round(&mut self, round: u64, sabotage: Option<Sabotage>) -> Result<u64> {
        let mut events = Vec::new();
        let victim = Victim::start(&self.site.location())?;
        let (queue, site) = (&self.queue, &mut self.site);
        let produced = self.runtime.block_on(async {
            let rule = Recurrence::every(Duration::from_millis(250))?;
            persist(|| queue.repeat(Recurring::new("tick", rule.clone(), ""))).await?;
            let group = format!("user-{round}");
            let held = hold(queue, &group).await?;
            let faulty_step = fastrand::u64(..STEPS);
            for step in 0..STEPS {
                if step == faulty_step {
                    site.inject_fault(round);
                }
                produce(queue, &mut events).await?;
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..200))).await;
            }
            let deadline = now();
            persist(|| queue.clear_quiet_hours(&group)).await?;
            events.extend(held.into_iter().map(|id| Event::Stored { id, deadline }));
            misbehave(queue, site, sabotage, &mut events).await
        });
        events.extend(victim.kill()?);
        produced?;
        self.settle(&mut events)?;
        journal::judge(&events)
    }

    fn read_gauges(&self, gauges: &mut Gauges) -> Result<()> {
        self.site.read_gauges(gauges)
    }
}

/// Schedules due messages for a group that is in its quiet hours, and returns their ids.
async fn hold(queue: &Queue, group: &str) -> Result<Vec<u64>> {
    let hour = now() / HOUR_MILLIS;
    let window = format!("{:02}:00-{:02}:00", (hour - 1) % 24, (hour + 12) % 24);
    let quiet = QuietHours::new("UTC", [window])?;
    persist(|| queue.set_quiet_hours(group, quiet.clone())).await?;
    let (ids, messages): (Vec<_>, Vec<_>) = (0..10).map(|_| message(soon())).unzip();
    let grouped = || messages.iter().map(|message| message.clone().group(group));
    persist(|| queue.schedule_many(grouped())).await?;
    Ok(ids)
}

/// Schedules a batch, and then cancels, reschedules and replaces one distant message each.
async fn produce(queue: &Queue, events: &mut Vec<Event>) -> Result<()> {
    let mut batch = Vec::new();
    for deadline in std::iter::repeat_with(soon).take(20) {
        let (id, message) = message(deadline);
        batch.push(message);
        events.push(Event::Stored { id, deadline });
    }
    let distant = [(); 3].map(|()| message(now() + 24 * HOUR_MILLIS));
    batch.extend(distant.iter().map(|(_, message)| message.clone()));
    persist(|| queue.schedule_many(batch.clone())).await?;

    let [(cancelled, _), (moved, _), (replaced, replacement)] = distant;
    let deadline = soon();
    let at = Timestamp::from_millis(deadline);
    persist(|| queue.cancel(cancelled.to_string())).await?;
    persist(|| queue.reschedule(moved.to_string(), at)).await?;
    persist(|| queue.schedule(replacement.clone().at(at))).await?;
    events.push(Event::Cancelled { id: cancelled });
    events.extend([moved, replaced].map(|id| Event::Stored { id, deadline }));
    Ok(())
}

async fn misbehave(
    queue: &Queue,
    site: &Site,
    sabotage: Option<Sabotage>,
    events: &mut Vec<Event>,
) -> Result<()> {
    let deadline = now() + HOUR_MILLIS;
    let (id, message) = message(deadline);
    let key = id.to_string();
    match sabotage {
        Some(Sabotage::Early) => {
            persist(|| queue.schedule(message.clone().after(Duration::ZERO))).await?;
            events.push(Event::Stored { id, deadline });
        }
        Some(Sabotage::Lost) => {
            persist(|| queue.schedule(message.clone())).await?;
            persist(|| queue.cancel(&key)).await?;
            events.push(Event::Stored { id, deadline });
        }
        Some(Sabotage::Storage) => {
            // Enough for several checkpoints, since only they grow an SQLite file.
            let bytes = if matches!(site, Site::File(_)) {
                16 << 20
            } else {
                1 << 20
            };
            let client = persist(|| delay_durable::open(site.location())).await?;
            let litter = client.queue("litter")?;
            persist(|| litter.schedule(Message::new(vec![0; bytes]))).await?;
        }
        _ => {}
    }
    Ok(())
}
