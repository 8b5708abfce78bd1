//! Quiet hours: holding, re-timing, and the check at delivery.

use std::collections::HashSet;

use super::*;
use crate::{Quiet, QuietHours, RescheduleOutcome};

const USER: &str = "user:7";

fn hours(windows: &str) -> QuietHours {
    QuietHours::new("UTC", [windows]).unwrap()
}

fn friday(clock: &str) -> Timestamp {
    time(&format!("2025-01-03T{clock}Z"))
}

fn saturday(clock: &str) -> Timestamp {
    time(&format!("2025-01-04T{clock}Z"))
}

fn for_user(key: &str, at: Timestamp) -> Message {
    keyed(key).group(USER).at(at)
}

async fn set(t: &Fixture, windows: &str) {
    t.queue.set_quiet_hours(USER, hours(windows)).await.unwrap();
}

async fn drain_at(t: &Fixture, time: Timestamp) -> Vec<String> {
    t.clock.set(time);
    t.drain().await
}

async fn deadlines(t: &Fixture) -> HashSet<Timestamp> {
    t.listed(State::Waiting)
        .await
        .iter()
        .map(|entry| entry.deadline)
        .collect()
}

cases! {
    __quiet_hours_cases in quiet_hours;

    /// It includes its start and excludes its end, and other groups are not held.
    async fn a_window_holds_its_groups_messages_until_it_ends(t) {
        set(&t, "22:00-07:00").await;
        let times = [friday("21:59:59.999"), friday("22:00"), saturday("00:00"), saturday("06:59:59.999"), saturday("07:00")];
        for (key, time) in numbers(5).iter().zip(times) {
            t.other_process().schedule(for_user(key, time)).await.unwrap();
        }
        t.schedule(keyed("other").group("user:8").at(friday("23:00"))).await;
        let held = t.queue.get("1").await.unwrap().unwrap();
        assert_eq!((held.wanted, held.deadline), (friday("22:00"), saturday("07:00")));

        assert_eq!(drain_at(&t, times[0]).await, ["0"]);
        assert_eq!(drain_at(&t, times[3]).await, ["other"]);
        assert_eq!(drain_at(&t, times[4]).await, ["1", "2", "3", "4"]);
    }

    /// A weekday's night runs into the next day, and windows that meet are one.
    async fn the_deadline_is_the_first_allowed_instant(t) {
        set(&t, "fri 22:00-07:00").await;
        assert_eq!(t.schedule(for_user("k", saturday("03:00"))).await.deadline, saturday("07:00"));
        set(&t, "22:00-02:00; 01:00-06:00; 06:00-08:00").await;
        assert_eq!(t.schedule(keyed("k").group(USER).after(13 * HOUR)).await.deadline, saturday("08:00"));
        let rescheduled = t.queue.reschedule("k", friday("22:30")).await.unwrap();
        assert_eq!(rescheduled, RescheduleOutcome::Rescheduled(saturday("08:00")));
    }

    /// Due 21:59, but the consumer is back at 22:05.
    async fn the_hours_are_checked_again_at_delivery(t) {
        set(&t, "22:00-07:00").await;
        t.queue.schedule_many(numbers(40).iter().map(|key| for_user(key, friday("21:59")))).await.unwrap();
        t.queue.schedule_many(["x", "y"].map(|key| keyed(key).at(friday("22:01")))).await.unwrap();
        t.clock.set(friday("22:05"));
        for key in ["x", "y"] {
            let behind_the_held = t.receive().await;
            assert_eq!((&*text(&behind_the_held), behind_the_held.attempts), (key, 1));
            behind_the_held.ack().await.unwrap();
        }
        assert_eq!(deadlines(&t).await, [saturday("07:00")].into());
        t.clock.set(saturday("07:00"));
        let first = t.receive().await;
        assert_eq!((&*text(&first), first.attempts, first.wanted), ("0", 1, friday("21:59")));
    }

    /// After a nack, a lapse, or a stay in dead letters.
    async fn retries_are_held_too(t) {
        let keys = ["nacked", "lapsed", "dead"];
        t.clock.set(friday("21:59:50"));
        t.queue.schedule_many(keys.map(|key| for_user(key, t.now()))).await.unwrap();
        let held = [t.receive().await, t.receive().await, t.receive().await];
        set(&t, "22:00-07:00").await;
        held[0].nack_after(HOUR, "busy").await.unwrap();
        assert_eq!(t.deadline("nacked").await, saturday("07:00"));
        held[2].reject("no").await.unwrap();
        t.clock.set(friday("23:00"));
        t.queue.retry_dead("dead").await.unwrap();
        assert_eq!(t.drain().await, NOTHING);

        t.clock.set(saturday("07:00"));
        let attempts = [t.receive().await.attempts, t.receive().await.attempts, t.receive().await.attempts];
        assert_eq!(attempts, [2, 2, 1]);
    }

    /// Due 23:00 and held; the window is removed at 23:30.
    async fn clearing_the_hours_lets_held_messages_go(t) {
        set(&t, "22:00-07:00").await;
        t.queue.schedule_many([for_user("past", friday("23:00")), for_user("ahead", saturday("01:00"))]).await.unwrap();
        assert_eq!(drain_at(&t, friday("23:30")).await, NOTHING);
        assert_eq!(t.other_process().quiet_hours(USER).await.unwrap(), Some(hours("22:00-07:00").into()));
        t.queue.clear_quiet_hours(USER).await.unwrap();
        assert_eq!(t.queue.quiet_hours(USER).await.unwrap(), None);
        assert_eq!(t.drain().await, ["past"]);
        assert_eq!(t.deadline("ahead").await, saturday("01:00"));
    }

    /// Later and then earlier, for more messages than one step holds.
    async fn changing_the_hours_moves_all_of_the_group(t) {
        let keys = numbers(2 * t.store.max_batch() + 9);
        t.queue.schedule_many(keys.iter().map(|key| for_user(key, friday("23:00")))).await.unwrap();
        t.schedule(keyed("other").group("user:70").at(friday("23:30"))).await;
        for (windows, end) in [("22:00-07:00", "07:00"), ("22:00-09:00", "09:00"), ("22:00-05:00", "05:00")] {
            set(&t, windows).await;
            assert_eq!(deadlines(&t).await, [saturday(end), friday("23:30")].into());
        }
    }

    /// The process that cleared the hours died before it moved anything.
    async fn consumers_finish_a_change_that_was_cut_short(t) {
        set(&t, "22:00-07:00").await;
        let keys = numbers(2 * t.store.max_batch() + 9);
        t.queue.schedule_many(keys.iter().map(|key| for_user(key, friday("23:00")))).await.unwrap();
        t.store.set_rules(QUEUE, USER, None).await.unwrap();
        assert_eq!(drain_at(&t, friday("23:30")).await, keys);
    }

    /// Whichever comes first, every message ends up timed by the last hours.
    async fn a_change_is_right_against_concurrent_scheduling(t) {
        let producer = t.other_process();
        for end in 1..=8 {
            let produce = async {
                for _ in 0..6 {
                    producer.schedule(Message::new("").group(USER).at(friday("23:00"))).await.unwrap();
                }
            };
            let windows = format!("22:00-0{}:00", 9 - end);
            tokio::join!(produce, set(&t, &windows));
            assert_eq!(deadlines(&t).await, [saturday(&format!("0{}:00", 9 - end))].into());
        }
    }

    /// It never reaches into the next window, and leaves alone what was not held.
    async fn a_spread_scatters_held_messages(t) {
        let keys = numbers(100);
        let (before, after) = keys.split_at(50);
        t.queue.schedule_many(before.iter().map(|key| for_user(key, friday("23:00")))).await.unwrap();
        t.queue.set_quiet_hours(USER, Quiet { hours: hours("22:00-07:00; 07:10-08:00"), spread: HOUR }).await.unwrap();
        t.queue.schedule_many(after.iter().map(|key| for_user(key, friday("23:00")))).await.unwrap();
        let deadlines = deadlines(&t).await;
        assert!(deadlines.len() > 90);
        assert!(deadlines.iter().all(|deadline| (saturday("07:00")..saturday("07:10")).contains(deadline)));
        assert_eq!(t.schedule(for_user("free", saturday("07:00"))).await.deadline, saturday("07:00"));
    }

    /// For instance in a time zone that this host does not know.
    async fn unreadable_hours_hold_only_their_own_group(t) {
        t.store.set_rules(QUEUE, USER, Some(b"not rules".to_vec())).await.unwrap();
        t.queue.schedule_many([keyed("held").group(USER), keyed("other")]).await.unwrap();
        assert_eq!(t.drain().await, ["other"]);
        assert!(t.queue.quiet_hours(USER).await.is_err());
        t.queue.clear_quiet_hours(USER).await.unwrap();
        assert_eq!(t.receive().await.attempts, 1);
    }
}
