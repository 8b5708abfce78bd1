//! Dead letters: how messages get there, and how they leave.

use super::*;
use crate::{CancelOutcome, Outcome, Retried, Retry, RetryOutcome};

async fn bury(t: &Fixture, message: Message) -> crate::Id {
    t.schedule(message).await;
    let delivery = t.receive().await;
    delivery.reject("no good").await.unwrap();
    delivery.id
}

cases! {
    __dead_letters_cases in dead_letters;

    /// With its bytes and its error, for as long as nobody acts.
    async fn the_last_failure_makes_a_dead_letter(t) {
        let queue = t.queue.clone().with_retry(Retry { max_attempts: 2, ..Retry::default() });
        t.schedule(keyed("k")).await;
        for error in ["first".to_owned(), "订".repeat(5000)] {
            queue.try_receive().await.unwrap().unwrap().nack(error).await.unwrap();
            t.clock.advance(10_000 * HOUR);
        }
        assert_eq!(t.drain().await, NOTHING);
        assert_eq!(t.queue.cancel("k").await.unwrap(), CancelOutcome::NotFound);
        let dead = t.listed(State::Dead).await;
        assert_eq!((texts(&dead), dead[0].attempts), (vec!["k".into()], 2));
        assert_eq!(dead[0].error, Some("订".repeat(4096 / 3)), "a long error is cut between characters");
    }

    /// By key or by id.
    async fn a_retried_dead_letter_starts_its_attempts_again(t) {
        let id = bury(&t, keyed("k")).await;
        for target in [crate::Target::from("k"), id.into()] {
            assert_eq!(t.queue.retry_dead(target.clone()).await.unwrap(), RetryOutcome::Retried);
            assert_eq!(t.queue.retry_dead(target).await.unwrap(), RetryOutcome::NotFound);
            let delivery = t.receive().await;
            assert_eq!((delivery.id, delivery.attempts, &delivery.error), (id, 1, &None));
            delivery.reject("again").await.unwrap();
        }
    }

    /// And then the dead letter cannot be retried over it.
    async fn a_dead_key_can_be_scheduled_again(t) {
        bury(&t, Message::new("old").key("k")).await;
        assert_eq!(t.schedule(Message::new("new").key("k").keep_existing()).await.outcome, Outcome::Created);
        assert_eq!(t.queue.retry_dead("k").await.unwrap(), RetryOutcome::KeyTaken);
        assert_eq!(t.drain().await, ["new"]);
        assert_eq!(texts(&t.listed(State::Dead).await), ["old"]);
    }

    /// Across pages, and with the newest of each key.
    async fn all_dead_letters_can_be_retried(t) {
        bury(&t, Message::new("old").key("k")).await;
        let count = t.store.max_batch() + 3;
        t.queue.schedule_many(numbers(count).into_iter().map(Message::new)).await.unwrap();
        while let batch @ [_, ..] = &*t.queue.receive_many(count, Duration::ZERO).await.unwrap() {
            futures_util::future::try_join_all(batch.iter().map(|delivery| delivery.reject("no"))).await.unwrap();
        }
        bury(&t, Message::new("new").key("k")).await;

        assert_eq!(t.queue.retry_all_dead().await.unwrap(), Retried { retried: count as u64 + 1, key_taken: 1 });
        assert_eq!(t.drain().await, [numbers(count), vec!["new".into()]].concat());
        assert_eq!(texts(&t.listed(State::Dead).await), ["old"]);
    }

    /// Dead letters alone, or everything.
    async fn purging_removes_what_it_names(t) {
        bury(&t, keyed("dead")).await;
        let count = t.store.max_batch() as u64 + 3;
        t.queue.schedule_many(numbers(count as usize).iter().map(|key| keyed(key).group("g"))).await.unwrap();
        let in_flight = t.receive().await;
        assert_eq!(t.queue.purge_dead().await.unwrap(), 1);
        assert_eq!(t.counts().await, [count - 1, 1, 0]);

        t.receive().await.reject("no").await.unwrap();
        assert_eq!(t.queue.purge_all().await.unwrap(), count);
        assert_eq!(in_flight.nack("late").await, Err(crate::Error::LeaseLost));
        assert_eq!(t.counts().await, [0, 0, 0]);
        assert_eq!(t.queue.get("5").await.unwrap(), None);
        assert_eq!(t.pages(List::new(State::Waiting).group("g")).await, []);
    }
}
