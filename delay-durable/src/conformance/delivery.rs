//! When messages are delivered, in what order, and with what contents.

use futures_util::FutureExt;
use futures_util::future::join_all;

use super::*;
use crate::store::Claim;
use crate::{Error, MAX_NAME_BYTES, MAX_PAYLOAD_BYTES, When};

cases! {
    __delivery_cases in delivery;

    /// A delay counts from the exact moment of scheduling, and rounds up.
    async fn nothing_is_delivered_early(t) {
        t.clock.advance(871 * MILLISECOND);
        t.schedule(Message::new("exact").after(10 * SECOND)).await;
        t.schedule(Message::new("rounded").after(10 * SECOND + Duration::from_nanos(1))).await;
        t.clock.advance(10 * SECOND - MILLISECOND);
        assert_eq!(t.drain().await, NOTHING);
        t.clock.advance(MILLISECOND);
        assert_eq!(t.drain().await, ["exact"]);
        t.clock.advance(MILLISECOND);
        assert_eq!(t.drain().await, ["rounded"]);
    }

    /// Without delays it is a plain queue, across batches.
    async fn messages_without_a_delay_are_first_in_first_out(t) {
        let payloads = numbers(2 * t.store.max_batch() + 7);
        let scheduled = t.queue.schedule_many(payloads.iter().map(|text| Message::new(&**text))).await.unwrap();
        assert!(scheduled.is_sorted_by(|a, b| a.id < b.id));
        assert_eq!(t.drain().await, payloads);
        assert_eq!(t.counts().await, [0, 0, 0]);
    }

    /// A past deadline sorts as given, and never means never.
    async fn order_is_by_deadline_and_then_by_scheduling(t) {
        t.schedule(Message::new("never").after(Duration::MAX)).await;
        t.schedule(Message::new("d").after(2 * SECOND)).await;
        t.schedule(Message::new("b").after(SECOND)).await;
        t.schedule(Message::new("c").at(t.now() + SECOND)).await;
        t.schedule(Message::new("a").at(Timestamp::EPOCH)).await;
        t.clock.set(time("9000-01-01T00:00Z"));
        assert_eq!(t.drain().await, ["a", "b", "c", "d"]);
        assert_eq!(t.listed(State::Waiting).await[0].deadline, Timestamp::MAX);
    }

    /// Nothing in a name or a payload has a meaning to the store.
    async fn names_and_bytes_are_kept_exactly(t) {
        let longest = "é".repeat(MAX_NAME_BYTES / 2);
        let names = ["12345", "012345", "1e3", "order:1", "{x}", "}{", "订单 7", "a\0b", "a", "'; --", " ", "*", &longest];
        for name in names {
            let queue = t.client.queue(name).unwrap();
            for payload in [vec![], vec![0xff, 0, 0xc3], vec![7; 5000]] {
                let id = queue.schedule(Message::new(payload.clone()).key(name).group(name)).await.unwrap().id;
                let delivery = queue.try_receive().await.unwrap().unwrap();
                assert_eq!((delivery.id, &delivery.payload), (id, &payload));
                assert_eq!((delivery.key.as_deref(), delivery.group.as_deref()), (Some(name), Some(name)));
                delivery.ack().await.unwrap();
            }
            t.schedule(keyed(name).group(name)).await;
        }
        for name in names {
            assert_eq!(texts(&t.pages(List::new(State::Waiting).group(name)).await), [name]);
            assert_eq!(text(&t.queue.get(name).await.unwrap().unwrap()), name);
        }
        let mut queues = [&names[..], &[QUEUE]].concat();
        queues.sort_unstable();
        assert_eq!(t.client.queues().await.unwrap(), queues);
    }

    /// The limit itself is allowed, and a refusal stores nothing.
    async fn input_past_a_limit_is_refused_by_name(t) {
        let long = "k".repeat(MAX_NAME_BYTES + 1);
        let over = [
            ("payload", Message::new(vec![1; MAX_PAYLOAD_BYTES + 1])),
            ("key", Message::new("").key(&long)),
            ("group", Message::new("").group(&long)),
        ];
        for (name, message) in over {
            let error = t.queue.schedule_many([Message::new("fine"), message]).await.unwrap_err();
            assert!(matches!(error, Error::TooLarge { what, .. } if what == name), "{error}");
        }
        assert!(matches!(t.client.queue(&long), Err(Error::TooLarge { what: "queue name", .. })));
        assert!(matches!(t.client.queue(""), Err(Error::Invalid(_))));
        assert_eq!(t.counts().await, [0, 0, 0]);

        let largest = vec![1; MAX_PAYLOAD_BYTES];
        t.queue.schedule_many([Message::new(largest.clone()), Message::new(largest.clone())]).await.unwrap();
        for _ in 0..2 {
            let batch = t.queue.receive_many(10, Duration::ZERO).await.unwrap();
            assert!(batch.len() == 1 && batch[0].payload == largest, "a step carries one such message, whole");
        }
    }

    /// Keys, ids and pauses belong to one queue.
    async fn queues_do_not_see_each_other(t) {
        let other = t.client.queue("other").unwrap();
        let id = t.schedule(keyed("k")).await.id;
        assert_eq!(other.get(id).await.unwrap(), None);
        assert_eq!(other.cancel("k").await.unwrap(), crate::CancelOutcome::NotFound);
        assert_eq!(other.purge_all().await.unwrap(), 0);
        assert_eq!(t.client.queues().await.unwrap(), [QUEUE]);
        other.pause().await.unwrap();
        assert_eq!(t.drain().await, ["k"]);
    }

    /// Not after the queue has been emptied either.
    async fn ids_are_never_reused(t) {
        let first = t.schedule(Message::new("acked")).await.id;
        t.drain().await;
        let second = t.schedule(Message::new("purged")).await.id;
        t.queue.purge_all().await.unwrap();
        let third = t.schedule(Message::new("")).await.id;
        assert!(first < second && second < third);
    }

    /// Each caller gets its own answer, and a bad message fails only its own call.
    async fn concurrent_calls_get_their_own_answers(t) {
        let keys = numbers(300);
        let (answers, bad) = tokio::join!(
            join_all(keys.iter().map(|key| t.schedule(keyed(key)))),
            t.queue.schedule(Message::new("").key("")),
        );
        assert!(bad.is_err());
        for (key, answer) in keys.iter().zip(answers) {
            assert_eq!(t.queue.get(answer.id).await.unwrap().unwrap().key.as_ref(), Some(key));
        }
    }

    /// As in a `select!` or a buffered stream, whose other work uses the queue.
    async fn calls_that_are_left_unpolled_hold_up_no_other(t) {
        let mut parked = Vec::from_iter((0..4).map(|_| Box::pin(t.schedule(Message::new("parked")))));
        parked.retain_mut(|call| call.now_or_never().is_none());
        tokio::time::timeout(PATIENCE, t.schedule(Message::new("next"))).await.expect("it waits for a parked call");
        join_all(parked).await;
        assert_eq!(t.counts().await, [5, 0, 0]);
    }

    /// Only delivery stops.
    async fn a_paused_queue_delivers_nothing_until_resumed(t) {
        t.queue.pause().await.unwrap();
        t.schedule(Message::new("a")).await;
        assert!(t.other_process().try_receive().await.unwrap().is_none());
        assert!(t.queue.stats().await.unwrap().paused);
        t.queue.resume().await.unwrap();
        assert_eq!(t.drain().await, ["a"]);
    }

    /// It needs no other call to notice.
    async fn a_waiting_consumer_gets_a_message_that_becomes_due(t) {
        t.schedule(keyed("later").after(HOUR)).await;
        let (delivery, _) = tokio::join!(t.queue.receive(PATIENCE), t.schedule(keyed("new")));
        delivery.unwrap().unwrap().ack().await.unwrap();
        let (delivery, ()) = tokio::join!(t.queue.receive(Duration::MAX), async { t.clock.advance(HOUR) });
        assert_eq!(text(&delivery.unwrap().unwrap()), "later");
        assert!(t.queue.receive(20 * MILLISECOND).await.unwrap().is_none());
    }

    /// Without hints, consumers would be up to a second late.
    async fn the_store_hints_when_the_head_moves_earlier(t) {
        t.schedule(keyed("k").after(3 * HOUR)).await;
        let mut hints = t.store.watch(QUEUE);
        for change in 0..3 {
            if change == 2 {
                t.queue.pause().await.unwrap();
            }
            let claim = Claim { limit: 1, lease: SECOND, token: change + 1 };
            t.store.claim(QUEUE, claim).await.unwrap();
            hints.mark_unchanged();
            match change {
                0 => drop(t.schedule(keyed("sooner").after(2 * HOUR)).await),
                1 => drop(t.queue.reschedule("k", When::After(HOUR)).await.unwrap()),
                _ => t.queue.resume().await.unwrap(),
            }
            tokio::time::timeout(PATIENCE, hints.changed()).await.expect("a hint").unwrap();
        }
    }

    /// The message does not wait for its lease to expire, and no attempt is used.
    async fn dropping_a_receive_loses_nothing(t) {
        t.schedule(Message::new("a")).await;
        if let Some(at_once) = t.queue.receive(PATIENCE).now_or_never() {
            at_once.unwrap().unwrap().release().await.unwrap();
        }
        assert_eq!(t.queue.receive(PATIENCE).await.unwrap().unwrap().attempts, 1);
    }
}
