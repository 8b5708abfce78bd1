//! Keys: replacing, keeping, cancelling and rescheduling.

use super::*;
use crate::store::SUPERSEDED;
use crate::{CancelOutcome, Outcome, RescheduleOutcome};

cases! {
    __keys_cases in keys;

    /// The answer says which happened, also within one batch.
    async fn a_key_names_one_waiting_message(t) {
        let first = t.schedule(Message::new("1").key("k").after(HOUR)).await;
        let kept = t.schedule(Message::new("2").key("k").keep_existing()).await;
        assert_eq!(first.outcome, Outcome::Created);
        assert_eq!(kept, Scheduled { outcome: Outcome::Kept, ..first });

        let batch = [Message::new("3").key("k"), Message::new("4").key("k"), Message::new("5").key("k").keep_existing()];
        let outcomes: Vec<_> = t.queue.schedule_many(batch).await.unwrap().iter().map(|answer| answer.outcome).collect();
        assert_eq!(outcomes, [Outcome::Replaced, Outcome::Replaced, Outcome::Kept]);
        t.clock.advance(HOUR);
        assert_eq!(t.drain().await, ["4"]);
    }

    /// Claim a key, schedule it twice more, ack the first.
    async fn an_old_ack_cannot_erase_a_newer_message(t) {
        t.schedule(Message::new("1").key("k")).await;
        let first = t.receive().await;
        assert_eq!(t.schedule(Message::new("2").key("k").keep_existing()).await.outcome, Outcome::Created);
        assert_eq!(t.schedule(Message::new("3").key("k")).await.outcome, Outcome::Replaced);
        first.ack().await.unwrap();
        assert_eq!(text(&t.queue.get("k").await.unwrap().unwrap()), "3");
        assert_eq!(t.drain().await, ["3"]);
    }

    /// Even when the newer message is already gone.
    async fn a_superseded_message_that_fails_or_lapses_is_a_dead_letter(t) {
        t.queue.schedule_many([keyed("fails"), keyed("lapses")]).await.unwrap();
        let (fails, _lapses) = (t.receive().await, t.receive().await);
        t.queue.schedule_many([Message::new("new").key("fails"), Message::new("new").key("lapses")]).await.unwrap();
        assert_eq!(t.drain().await, ["new", "new"]);
        fails.nack("boom").await.unwrap();
        t.clock.advance(HOUR);
        assert_eq!(t.drain().await, NOTHING);
        let dead = t.listed(State::Dead).await;
        assert_eq!(texts(&dead), ["fails", "lapses"]);
        assert!(dead.iter().all(|entry| entry.error.as_deref() == Some(SUPERSEDED)));
    }

    /// By key or by id.
    async fn a_cancelled_message_is_never_delivered(t) {
        t.schedule(keyed("k")).await;
        let id = t.schedule(Message::new("no key")).await.id;
        for expected in [CancelOutcome::Cancelled, CancelOutcome::NotFound] {
            assert_eq!(t.queue.cancel("k").await.unwrap(), expected);
            assert_eq!(t.queue.cancel(id).await.unwrap(), expected);
        }
        assert_eq!(t.queue.cancel(crate::Id(u64::MAX)).await.unwrap(), CancelOutcome::NotFound);
        assert_eq!(t.drain().await, NOTHING);
    }

    /// Whether it fails, is released or lapses.
    async fn a_message_cancelled_in_flight_is_not_retried(t) {
        let keys = ["fails", "released", "lapses"];
        t.queue.schedule_many(keys.map(keyed)).await.unwrap();
        let held = [t.receive().await, t.receive().await, t.receive().await];
        for key in keys {
            assert_eq!(t.queue.cancel(key).await.unwrap(), CancelOutcome::InFlight);
        }
        held[0].nack("boom").await.unwrap();
        held[1].release().await.unwrap();
        t.clock.advance(HOUR);
        assert_eq!(t.drain().await, NOTHING);
        assert_eq!(t.counts().await, [0, 0, 0]);
    }

    /// Earlier or later, by key or by id, but not in flight.
    async fn rescheduling_moves_a_waiting_message(t) {
        let id = t.schedule(keyed("later")).await.id;
        t.schedule(keyed("sooner").after(HOUR)).await;
        assert_eq!(t.queue.reschedule(id, HOUR).await.unwrap(), RescheduleOutcome::Rescheduled(t.now() + HOUR));
        assert_eq!(t.queue.reschedule("sooner", t.now()).await.unwrap(), RescheduleOutcome::Rescheduled(t.now()));
        assert_eq!(t.queue.reschedule("other", HOUR).await.unwrap(), RescheduleOutcome::NotFound);

        let sooner = t.receive().await;
        assert_eq!(text(&sooner), "sooner");
        assert_eq!(t.queue.reschedule("sooner", HOUR).await.unwrap(), RescheduleOutcome::InFlight);
        sooner.ack().await.unwrap();
        assert_eq!(t.drain().await, NOTHING);
        t.clock.advance(HOUR);
        assert_eq!(t.receive().await.id, id);
    }
}
