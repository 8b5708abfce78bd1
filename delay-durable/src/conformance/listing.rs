//! Pages, groups and counts.

use super::*;
use crate::{GroupCancelled, Stats};

cases! {
    __listing_cases in listing;

    /// Also when a page ends among equal deadlines, and within a group.
    async fn pages_follow_the_order_of_delivery(t) {
        let message = |n: u32| Message::new(n.to_string()).after(n * 7 % 4 * SECOND).group((n % 2).to_string());
        t.queue.schedule_many((0..50).map(message)).await.unwrap();
        let all = t.pages(List::new(State::Waiting).limit(7)).await;
        let odd = t.pages(List::new(State::Waiting).limit(3).group("1")).await;
        assert_eq!(Vec::from_iter(&odd), Vec::from_iter(all.iter().filter(|entry| entry.group.as_deref() == Some("1"))));
        t.clock.advance(HOUR);
        assert_eq!((all.len(), texts(&all)), (50, t.drain().await));
    }

    /// The cursor is a position, not a count.
    async fn a_listing_goes_on_after_its_last_message_is_removed(t) {
        t.queue.schedule_many(["a", "b", "c"].map(keyed)).await.unwrap();
        let list = List::new(State::Waiting).limit(1);
        let cursor = t.queue.list(list.clone()).await.unwrap().next.unwrap();
        t.queue.cancel("a").await.unwrap();
        assert_eq!(texts(&t.pages(list.after(cursor)).await), ["b", "c"]);
    }

    /// Across batches; one in flight is not retried, and dead letters stay.
    async fn cancelling_a_group_leaves_the_others(t) {
        let count = t.store.max_batch() + 5;
        t.queue.schedule_many(numbers(count).iter().map(|key| keyed(key).group("user:1"))).await.unwrap();
        t.queue.schedule_many([keyed("a").group("user:10"), keyed("b").group("user:"), keyed("c")]).await.unwrap();
        t.receive().await.reject("no").await.unwrap();
        let in_flight = t.receive().await;

        let expected = GroupCancelled { cancelled: count as u64 - 2, in_flight: 1 };
        assert_eq!(t.queue.cancel_group("user:1").await.unwrap(), expected);
        in_flight.nack("boom").await.unwrap();
        t.clock.advance(HOUR);
        assert_eq!(t.drain().await, ["a", "b", "c"]);
        assert_eq!(texts(&t.pages(List::new(State::Dead).group("user:1")).await), ["0"]);
    }

    /// Due messages are among the waiting ones.
    async fn stats_count_each_state(t) {
        assert_eq!(t.queue.stats().await.unwrap(), Stats::default());
        t.queue.schedule_many([0, 0, 1, 5, 6].map(|seconds| Message::new("").after(seconds * SECOND))).await.unwrap();
        t.receive().await.reject("no").await.unwrap();
        let _in_flight = t.receive().await;
        t.clock.advance(5 * SECOND);
        let expected = Stats { waiting: 3, due: 2, in_flight: 1, dead: 1, oldest_due: Some(4 * SECOND), paused: false };
        assert_eq!(t.queue.stats().await.unwrap(), expected);
        assert_eq!(t.queue.now().await.unwrap(), t.now());
    }
}
