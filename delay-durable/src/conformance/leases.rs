//! Leases: who may settle a message, and what happens when nobody does.

use futures_util::future::join_all;

use super::*;
use crate::store::LEASE_EXPIRED;
use crate::{Error, Retry};

cases! {
    __leases_cases in leases;

    /// Lease 2 s, delay 5 s, three consumers.
    async fn a_lease_starts_at_the_claim(t) {
        let consumers = [(); 3].map(|()| t.other_process().with_lease(2 * SECOND));
        t.schedule(Message::new("a").after(5 * SECOND)).await;
        let mut attempts = Vec::new();
        for _ in 0..6 {
            t.clock.advance(SECOND);
            let looks = join_all(consumers.iter().map(Queue::try_receive)).await;
            attempts.extend(looks.into_iter().filter_map(Result::unwrap).map(|delivery| delivery.attempts));
        }
        assert_eq!(attempts, [1]);
    }

    /// To the millisecond, and ahead of messages that fell due later.
    async fn an_expired_lease_makes_the_message_due_again(t) {
        t.schedule(Message::new("a")).await;
        let first = t.receive().await;
        t.clock.advance(Queue::DEFAULT_LEASE - MILLISECOND);
        assert_eq!(t.drain().await, NOTHING);
        t.schedule(Message::new("b")).await;
        t.clock.advance(MILLISECOND);
        assert_eq!(t.queue.stats().await.unwrap().due, 2);
        let second = t.receive().await;
        assert_eq!((second.id, second.attempts, second.error.as_deref()), (first.id, 2, Some(LEASE_EXPIRED)));
    }

    /// As when every copy of a program seeds its random numbers alike.
    async fn equal_seeds_do_not_share_a_lease(t) {
        t.schedule(Message::new("a")).await;
        fastrand::seed(7);
        let first = t.receive().await;
        t.clock.advance(Queue::DEFAULT_LEASE);
        fastrand::seed(7);
        let second = t.receive().await;
        assert!(matches!(first.ack().await, Err(Error::LeaseLost)));
        second.ack().await.unwrap();
    }

    /// The second consumer's lease is untouched.
    async fn a_lost_lease_can_do_nothing(t) {
        t.schedule(Message::new("a")).await;
        let first = t.receive().await;
        t.clock.advance(HOUR);
        let second = t.receive().await;
        assert_eq!(first.ack().await, Err(Error::LeaseLost));
        assert_eq!(first.nack("late").await, Err(Error::LeaseLost));
        assert_eq!(first.extend(HOUR).await, Err(Error::LeaseLost));
        assert_eq!(first.release().await, Err(Error::LeaseLost));
        assert_eq!(first.reject("late").await, Err(Error::LeaseLost));
        assert_eq!(t.queue.ack_many([&first]).await.unwrap(), [first.id]);
        assert_eq!(t.listed(State::InFlight).await, [Entry::clone(&second)]);
        second.ack().await.unwrap();
        assert_eq!(second.ack().await, Err(Error::LeaseLost));
    }

    /// The others are acked, and the lost one is untouched.
    async fn a_batch_of_acks_reports_each_lost_lease(t) {
        t.queue.schedule_many(["a", "b", "c"].map(keyed)).await.unwrap();
        let batch = t.queue.receive_many(3, Duration::ZERO).await.unwrap();
        batch[1].release().await.unwrap();
        assert_eq!(t.queue.ack_many(&batch).await.unwrap(), [batch[1].id]);
        assert_eq!((t.counts().await, t.drain().await), ([1, 0, 0], vec!["b".into()]));
    }

    /// So work that was done is not done again needlessly.
    async fn a_late_ack_counts_if_nobody_took_the_message_back(t) {
        t.schedule(Message::new("a")).await;
        let slow = t.receive().await;
        t.clock.advance(HOUR);
        slow.ack().await.unwrap();
        assert_eq!(t.drain().await, NOTHING);
    }

    /// It counts from the call.
    async fn extending_moves_the_end_of_the_lease(t) {
        t.schedule(Message::new("a")).await;
        let delivery = t.receive().await;
        t.clock.advance(SECOND);
        delivery.extend(HOUR).await.unwrap();
        t.clock.advance(HOUR - MILLISECOND);
        assert_eq!(t.drain().await, NOTHING);
        t.clock.advance(MILLISECOND);
        assert_eq!(t.drain().await, ["a"]);
    }

    /// It is as if it had never been received.
    async fn a_released_message_keeps_its_place_and_its_attempts(t) {
        t.queue.schedule_many([keyed("a"), keyed("b")]).await.unwrap();
        let before = t.listed(State::Waiting).await;
        t.clock.advance(SECOND);
        t.receive().await.release().await.unwrap();
        assert_eq!(t.listed(State::Waiting).await, before);
    }

    /// The wait doubles, and the next attempt sees the error.
    async fn a_nack_retries_after_a_backoff(t) {
        t.schedule(keyed("k")).await;
        for (attempt, backoff) in [(1, SECOND), (2, 2 * SECOND), (3, 4 * SECOND)] {
            let delivery = t.receive().await;
            assert_eq!((delivery.attempts, delivery.error.as_deref()), (attempt, (attempt > 1).then_some("boom")));
            delivery.nack("boom").await.unwrap();
            let deadline = t.deadline("k").await;
            assert!((t.now() + backoff..=t.now() + backoff * 3 / 2).contains(&deadline));
            t.clock.set(deadline);
        }
        t.receive().await.nack_after(HOUR, "busy").await.unwrap();
        assert_eq!(t.deadline("k").await, t.now() + HOUR);
    }

    /// Its consumers never answer, so only its leases count its attempts.
    async fn a_message_that_kills_every_consumer_ends_in_dead_letters(t) {
        let queue = t.queue.clone().with_retry(Retry { max_attempts: 3, ..Retry::default() });
        t.schedule(Message::new("poison")).await;
        for attempt in 1..=3 {
            assert_eq!(queue.try_receive().await.unwrap().unwrap().attempts, attempt);
            t.clock.advance(HOUR);
        }
        t.schedule(Message::new("next")).await;
        assert_eq!(text(&queue.try_receive().await.unwrap().unwrap()), "next");
        let dead = t.listed(State::Dead).await;
        assert_eq!((texts(&dead), dead[0].attempts), (vec!["poison".into()], 3));
        assert_eq!(dead[0].error.as_deref(), Some(LEASE_EXPIRED));
    }

    /// More than one step can take back.
    async fn many_leases_can_lapse_at_once(t) {
        let count = 2 * t.store.max_batch() + 1;
        t.queue.schedule_many(numbers(count).into_iter().map(Message::new)).await.unwrap();
        while !t.queue.receive_many(count, Duration::ZERO).await.unwrap().is_empty() {}
        t.clock.advance(HOUR);
        let mut delivered = t.drain().await;
        delivered.sort_by_key(|text| text.parse::<usize>().unwrap());
        assert_eq!(delivered, numbers(count));
    }
}
