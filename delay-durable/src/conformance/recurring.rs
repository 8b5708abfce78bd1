//! Recurring messages.

use futures_util::future::join_all;

use super::*;
use crate::{CancelOutcome, Outcome, QuietHours, Recurring, Retry, RetryOutcome};

const KEY: &str = "report";

fn recurring(rule: &str) -> Recurring {
    Recurring::new(KEY, rule.parse().unwrap(), "run")
}

async fn declare(t: &Fixture, rule: &str) -> Scheduled {
    t.queue.repeat(recurring(rule)).await.unwrap()
}

/// The deadlines of the next runs, each taken on time by a newly started process.
async fn runs<const N: usize>(t: &Fixture) -> [Timestamp; N] {
    let mut deadlines = [Timestamp::EPOCH; N];
    for deadline in &mut deadlines {
        *deadline = t.deadline(KEY).await;
        t.clock.set(*deadline);
        t.other_process()
            .try_receive()
            .await
            .unwrap()
            .unwrap()
            .ack()
            .await
            .unwrap();
    }
    deadlines
}

cases! {
    __recurring_cases in recurring;

    /// However many consumers look, and each under a new id.
    async fn each_occurrence_is_delivered_once(t) {
        let consumers = [(); 3].map(|()| t.other_process());
        let mut last = None;
        assert_eq!(declare(&t, "every 1h").await.deadline, t.now() + HOUR);
        for _ in 0..3 {
            assert_eq!(t.drain().await, NOTHING);
            t.clock.advance(HOUR);
            let looks = join_all(consumers.iter().map(Queue::try_receive)).await;
            let [run] = <[_; 1]>::try_from(Vec::from_iter(looks.into_iter().filter_map(Result::unwrap))).unwrap();
            assert_eq!((run.attempts, run.recurrence().unwrap().1), (1, t.now()));
            assert!(last.replace(run.id) < Some(run.id));
            run.ack().await.unwrap();
        }
    }

    /// Across clock changes in both directions, and with Sunday as 0 or 7.
    async fn cron_follows_the_clocks_of_its_zone(t) {
        let cases = [
            ("0 10 * * * in Europe/Berlin", "2024-10-26T00:00Z", ["2024-10-26T08:00Z", "2024-10-27T09:00Z"]),
            ("30 2 * * * in America/New_York", "2025-03-09T00:00Z", ["2025-03-09T07:00Z", "2025-03-10T06:30Z"]),
            ("30 1 * * * in America/New_York", "2025-11-02T00:00Z", ["2025-11-02T05:30Z", "2025-11-03T06:30Z"]),
            ("0 9 * * 1-5 in UTC", START, ["2025-01-06T09:00Z", "2025-01-07T09:00Z"]),
            ("0 9 * * 0 in UTC", START, ["2025-01-05T09:00Z", "2025-01-12T09:00Z"]),
            ("0 9 * * 7 in UTC", START, ["2025-01-05T09:00Z", "2025-01-12T09:00Z"]),
        ];
        for (rule, from, expected) in cases {
            t.clock.set(time(from));
            declare(&t, rule).await;
            assert_eq!(runs(&t).await, expected.map(time), "{rule}");
            t.queue.cancel(KEY).await.unwrap();
        }
    }

    /// Waiting, overdue or in flight, and from several processes at once.
    async fn declaring_the_same_again_changes_nothing(t) {
        let processes = [(); 4].map(|()| t.other_process());
        let answers = join_all(processes.iter().map(|queue| queue.repeat(recurring("every 1h")))).await;
        let created: Vec<_> = answers.into_iter().map(Result::unwrap).filter(|answer| answer.outcome != Outcome::Kept).collect();
        assert_eq!(created.len(), 1);
        let unchanged = Scheduled { outcome: Outcome::Kept, ..created[0] };
        for _ in 0..3 {
            t.clock.advance(HOUR / 2);
            assert_eq!(declare(&t, "every 60m").await, unchanged);
        }
        let _running = t.receive().await;
        assert_eq!(declare(&t, "every 1h").await, unchanged);
        assert_eq!(t.counts().await, [0, 1, 0]);
    }

    /// A new payload keeps the next time, and a new rule sets its own.
    async fn a_different_declaration_replaces_the_schedule(t) {
        let first = declare(&t, "every 1h").await;
        t.clock.advance(HOUR / 2);
        let payload = vec![b'x'; 3000];
        let changed = t.queue.repeat(Recurring::new(KEY, "every 1h".parse().unwrap(), payload.clone())).await.unwrap();
        assert_eq!((changed.outcome, changed.deadline), (Outcome::Replaced, first.deadline));
        runs::<2>(&t).await;
        assert_eq!(t.queue.get(KEY).await.unwrap().unwrap().payload, payload);
        assert_eq!(declare(&t, "every 2h").await.deadline, t.now() + 2 * HOUR);
        assert_eq!(t.counts().await, [1, 0, 0]);
    }

    /// Not when a run is slow, and not when the rule is changed or declared anew during it.
    async fn runs_never_overlap(t) {
        declare(&t, "every 1s").await;
        t.clock.advance(SECOND);
        let slow = t.receive().await;
        for rule in ["every 1s", "every 2s", "every 3s"] {
            declare(&t, rule).await;
            t.clock.advance(5 * SECOND);
            assert_eq!(t.drain().await, NOTHING);
        }
        slow.ack().await.unwrap();
        t.clock.advance(SECOND);

        let slow = t.receive().await;
        assert_eq!(slow.attempts, 1);
        t.queue.cancel(KEY).await.unwrap();
        declare(&t, "every 3s").await;
        t.clock.advance(5 * SECOND);
        assert_eq!(t.drain().await, NOTHING);
        slow.ack().await.unwrap();
        t.clock.advance(SECOND);
        assert_eq!(t.drain().await, ["run"]);
        assert_eq!(t.counts().await, [1, 0, 0]);
    }

    /// The schedule keeps its phase. On request, each missed run is made up.
    async fn missed_runs_become_one(t) {
        for (declaration, expected) in [(recurring("every 1h"), 1), (recurring("every 1h").catch_up(), 5)] {
            let start = t.now();
            t.queue.repeat(declaration).await.unwrap();
            t.clock.advance(5 * HOUR + HOUR / 2);
            assert_eq!(t.drain().await.len(), expected);
            assert_eq!(t.deadline(KEY).await, start + 6 * HOUR);
            t.queue.cancel(KEY).await.unwrap();
        }
    }

    /// Hourly through a quiet night.
    async fn runs_held_by_quiet_hours_become_one(t) {
        t.queue.set_quiet_hours("g", QuietHours::new("UTC", ["22:00-07:30"]).unwrap()).await.unwrap();
        t.clock.set(time("2025-01-03T20:00Z"));
        t.queue.repeat(recurring("every 1h").group("g")).await.unwrap();
        assert_eq!(runs(&t).await, ["2025-01-03T21:00Z", "2025-01-04T07:30Z", "2025-01-04T08:00Z"].map(time));
    }

    /// Whether by errors or by lapses. Retrying its dead letter does not start a second schedule.
    async fn an_occurrence_that_fails_for_good_does_not_end_the_schedule(t) {
        let queue = t.queue.clone().with_retry(Retry { max_attempts: 2, ..Retry::default() });
        let start = t.now();
        declare(&t, "every 1h").await;
        t.clock.advance(HOUR);
        for _ in 0..2 {
            queue.try_receive().await.unwrap().unwrap().nack("boom").await.unwrap();
            t.clock.advance(60 * SECOND);
        }
        t.clock.set(start + 2 * HOUR);
        for _ in 0..2 {
            drop(queue.try_receive().await.unwrap().unwrap());
            t.clock.advance(60 * SECOND);
        }
        assert!(queue.try_receive().await.unwrap().is_none());
        assert_eq!((t.counts().await, t.deadline(KEY).await), ([1, 0, 2], start + 3 * HOUR));

        assert_eq!(t.queue.retry_dead(KEY).await.unwrap(), RetryOutcome::KeyTaken);
        t.queue.cancel(KEY).await.unwrap();
        assert_eq!(t.queue.retry_dead(KEY).await.unwrap(), RetryOutcome::Retried);
        assert_eq!(t.drain().await, ["run"]);
        assert_eq!(t.counts().await, [0, 0, 1]);
    }

    /// The run under way is the last.
    async fn cancelling_during_a_run_ends_the_schedule(t) {
        declare(&t, "every 1h").await;
        t.clock.advance(HOUR);
        let last = t.receive().await;
        assert_eq!(t.queue.cancel(KEY).await.unwrap(), CancelOutcome::InFlight);
        last.ack().await.unwrap();
        assert_eq!(t.counts().await, [0, 0, 0]);
    }

    /// The wall clock steps back 10 s during a daily run, and its retry comes before its own time.
    async fn a_clock_that_steps_back_repeats_no_run(t) {
        let first = declare(&t, "0 11 * * * in UTC").await.deadline;
        t.clock.set(first);
        let run = t.receive().await;
        t.clock.set(time("2025-01-03T10:59:50Z"));
        run.nack_after(Duration::ZERO, "again").await.unwrap();
        assert_eq!(t.drain().await, ["run"]);
        assert_eq!(declare(&t, "0 11 * * * in UTC").await.deadline, first + 24 * HOUR);
    }
}
