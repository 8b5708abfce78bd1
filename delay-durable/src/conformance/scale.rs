//! The cost of a step does not follow the backlog.

use std::time::Instant;

use super::*;
use crate::QuietHours;

/// The best time of each operation over several rounds, which a busy machine cannot inflate much.
async fn costs(t: &Fixture) -> Vec<(&'static str, Duration)> {
    let mut best = Vec::new();
    for _ in 0..15 {
        let mut round = Vec::new();
        let mut started = Instant::now();
        let mut lap = |name| {
            round.push((
                name,
                std::mem::replace(&mut started, Instant::now()).elapsed(),
            ))
        };
        t.schedule(keyed("probe").group("probe").after(HOUR)).await;
        lap("schedule");
        t.queue.get("probe").await.unwrap().unwrap();
        lap("get");
        let last = t.pages(List::new(State::Waiting).group("probe")).await;
        lap("list a group");
        let late = crate::Cursor {
            time: last[0].deadline,
            id: last[0].id,
        };
        t.queue
            .list(List::new(State::Waiting).after(late))
            .await
            .unwrap();
        lap("list a late page");
        t.queue
            .list(List::new(State::Waiting).group("crowd").after(late))
            .await
            .unwrap();
        t.queue
            .list(List::new(State::Dead).group("crowd"))
            .await
            .unwrap();
        lap("list within a large group");
        t.queue
            .set_quiet_hours("probe", QuietHours::new("UTC", ["01:00-02:00"]).unwrap())
            .await
            .unwrap();
        lap("set quiet hours");
        t.queue.reschedule("probe", Duration::ZERO).await.unwrap();
        lap("reschedule");
        t.receive().await.release().await.unwrap();
        lap("receive");
        t.queue.cancel("probe").await.unwrap();
        lap("cancel");
        t.queue.cancel_group("probe").await.unwrap();
        t.queue.retry_dead("probe").await.unwrap();
        t.queue.retry_all_dead().await.unwrap();
        t.queue.purge_dead().await.unwrap();
        lap("find nothing to change");
        if best.is_empty() {
            best.clone_from(&round);
        }
        best = best
            .into_iter()
            .zip(round)
            .map(|(best, cost)| best.min(cost))
            .collect();
    }
    best
}

async fn crowd(t: &Fixture, keys: std::ops::Range<u32>) {
    t.queue
        .schedule_many(keys.map(|key| keyed(&key.to_string()).group("crowd").after(HOUR)))
        .await
        .unwrap();
}

cases! {
    __scale_cases in scale;

    /// A step that walked the backlog would cost a hundred times as much.
    async fn steps_cost_about_the_same_with_a_hundred_times_the_backlog(t) {
        crowd(&t, 0..1_000).await;
        let small = costs(&t).await;
        crowd(&t, 1_000..100_000).await;
        for ((name, small), (_, large)) in small.into_iter().zip(costs(&t).await) {
            assert!(large < 10 * small + 5 * MILLISECOND, "{name}: {small:?} with 1k waiting, {large:?} with 100k");
        }
    }
}
