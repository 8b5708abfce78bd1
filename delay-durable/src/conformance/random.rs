//! The steps themselves: random ones against a model, and the protocol of a pass.

use fastrand::Rng;

use super::model::Model;
use super::*;
use crate::store::{
    Action, Claim, Conflict, Edit, Put, PutReply, Retimed, Scope, Settle, Successor, Times, Timing,
};
use crate::{Id, Target, When};

/// Few, so that steps collide.
const KEYS: [&str; 5] = ["a", "b", "c", "d", "e"];
const GROUPS: [&str; 2] = ["g", "h"];

struct Walk<'a> {
    t: &'a Fixture,
    rng: Rng,
    model: Model,
    ids: Vec<Id>,
    leases: Vec<(Id, u64)>,
}

impl Walk<'_> {
    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.rng.usize(..from.len())]
    }

    fn recent<T: Copy>(rng: &mut Rng, from: &[T]) -> Option<T> {
        rng.choice(from.iter().rev().take(6)).copied()
    }

    fn delay(&mut self) -> Duration {
        self.rng.u32(..4) * SECOND
    }

    fn group(&mut self) -> Option<String> {
        self.rng.bool().then(|| self.pick(&GROUPS).to_owned())
    }

    fn target(&mut self) -> Target {
        let id = Self::recent(&mut self.rng, &self.ids).filter(|_| self.rng.bool());
        id.map_or_else(|| self.pick(&KEYS).into(), Target::Id)
    }

    /// Usually computed from the rules that `group` has now.
    fn timing(&mut self, group: Option<&String>) -> Timing {
        let group = if self.rng.u8(..8) == 0 {
            self.group()
        } else {
            group.cloned()
        };
        let times = [
            When::After(self.delay()),
            When::At(time(START) + self.delay()),
        ];
        Timing {
            wanted: self.pick(&times),
            held_until: if self.rng.u8(..4) == 0 {
                self.t.now() + self.delay()
            } else {
                Timestamp::EPOCH
            },
            version: group
                .and_then(|group| self.model.rules.get(&group))
                .map_or(0, |rules| rules.version),
        }
    }

    fn timing_for(&mut self, target: &Target) -> Timing {
        let group = self.model.find(target).and_then(|entry| entry.group);
        self.timing(group.as_ref())
    }

    fn new_put(&mut self) -> Put {
        let group = self.group();
        let conflicts = [
            Conflict::Replace,
            Conflict::Keep,
            Conflict::ReplaceOnly(Self::recent(&mut self.rng, &self.ids)),
        ];
        Put {
            key: (self.rng.u8(..4) > 0).then(|| self.pick(&KEYS).to_owned()),
            payload: vec![self.rng.u8(..); self.pick(&[0, 1, 3, 3, 3, 3, 3, 1100])],
            repeat: self.rng.bool().then(|| vec![self.rng.u8(..)]),
            timing: self.timing(group.as_ref()),
            conflict: self.pick(&conflicts),
            group,
        }
    }

    async fn put(&mut self) {
        let puts: Vec<_> = (0..self.rng.u8(1..4)).map(|_| self.new_put()).collect();
        let is_stale = puts.iter().any(|put| {
            self.model
                .staleness(put.group.as_ref(), &put.timing)
                .is_some()
        });
        match self.t.store.put(QUEUE, puts.clone()).await.unwrap() {
            PutReply::Stored(answers) => {
                assert_eq!((is_stale, answers.len()), (false, puts.len()));
                self.model.take_back_lapsed();
                for (put, answer) in puts.into_iter().zip(answers) {
                    assert_eq!(answer, self.model.put(put, answer.id));
                    self.ids.push(answer.id);
                }
            }
            PutReply::Stale {
                puts: returned,
                now,
                rules,
            } => {
                assert_eq!((is_stale, &returned, now), (true, &puts, self.model.now));
                for group in puts.iter().filter_map(|put| put.group.as_ref()) {
                    assert_eq!(rules.get(group), self.model.rules.get(group));
                }
                // A refused step may or may not have taken back lapses.
                self.find().await;
            }
        }
    }

    async fn edit(&mut self) {
        let new_edit = |_| {
            let target = self.target();
            let timing = self.timing_for(&target);
            match self.rng.u8(..3) {
                0 => Edit::Cancel(target),
                1 => Edit::Reschedule(target, timing),
                _ => Edit::Revive(target, timing),
            }
        };
        let edits: Vec<_> = (0..2).map(new_edit).collect();
        self.model.take_back_lapsed();
        let expected: Vec<_> = edits.iter().map(|edit| self.model.edit(edit)).collect();
        assert_eq!(
            self.t.store.edit(QUEUE, edits.clone()).await.unwrap(),
            expected,
            "{edits:?}"
        );
    }

    async fn claim(&mut self) {
        let claim = Claim {
            limit: self.rng.usize(1..4),
            lease: SECOND + self.delay(),
            token: self.rng.u64(1..1 << 53),
        };
        let claimed = self.t.store.claim(QUEUE, claim).await.unwrap();
        self.model.take_back_lapsed();
        let (entries, next) = self.model.claim(claim);
        assert_eq!(
            (&claimed.entries, claimed.next, claimed.now),
            (&entries, next, self.model.now)
        );
        for group in entries.iter().filter_map(|entry| entry.group.as_ref()) {
            assert_eq!(claimed.rules.get(group), self.model.rules.get(group));
        }
        self.leases
            .extend(entries.iter().map(|entry| (entry.id, claim.token)));
    }

    /// Only the last of a batch may have a successor, so that its id can be read back.
    fn new_settle(&mut self, may_recur: bool) -> Option<Settle> {
        let (id, token) = Self::recent(&mut self.rng, &self.leases)?;
        let (timing, refund, error) = (
            self.timing_for(&id.into()),
            self.rng.bool(),
            self.rng.u8(..).to_string(),
        );
        let is_recurring = self
            .model
            .find(&id.into())
            .is_some_and(|entry| entry.key.is_some() && entry.repeat.is_some());
        let next = (may_recur && is_recurring).then(|| {
            Box::new(Successor {
                timing,
                repeat: vec![self.rng.u8(..)],
            })
        });
        let action = match self.rng.u8(..4) {
            0 => Action::Ack { next },
            1 => Action::Extend(SECOND + self.delay()),
            2 => Action::Requeue {
                timing,
                refund,
                error: self.rng.bool().then_some(error),
            },
            _ => Action::Bury {
                refund,
                error,
                next,
            },
        };
        Some(Settle { id, token, action })
    }

    async fn settle(&mut self) {
        let settles: Vec<_> = [false, true]
            .into_iter()
            .filter_map(|is_last| self.new_settle(is_last))
            .collect();
        if settles.is_empty() {
            return;
        }
        let answers = self.t.store.settle(QUEUE, settles.clone()).await.unwrap();
        let (expected, mut successors): (Vec<_>, Vec<_>) = settles
            .iter()
            .map(|settle| self.model.settle(settle.clone()))
            .unzip();
        assert_eq!(answers, expected, "{settles:?}");
        if let Some(put) = successors.pop().flatten() {
            let id = self
                .t
                .queue
                .get(put.key.clone().unwrap())
                .await
                .unwrap()
                .expect("a successor")
                .id;
            self.model.put(put, id);
            self.model.take_back_lapsed();
        }
    }

    async fn find(&mut self) {
        let target = self.target();
        self.model.take_back_lapsed();
        assert_eq!(
            self.t.store.find(QUEUE, target.clone()).await.unwrap(),
            self.model.find(&target),
            "{target:?}"
        );
    }

    async fn compare_everything(&mut self) {
        self.model.take_back_lapsed();
        for state in [State::Waiting, State::InFlight, State::Dead] {
            for group in [None, Some(self.pick(&GROUPS))] {
                let list = List {
                    group: group.map(str::to_owned),
                    ..List::new(state).limit(self.rng.usize(2..9))
                };
                let mut listed = self.t.pages(list).await;
                if state == State::InFlight {
                    listed.sort_by_key(|entry| entry.id);
                }
                assert_eq!(
                    listed,
                    self.model.list(state, group),
                    "{state:?} in {group:?}"
                );
            }
        }
        assert_eq!(self.t.store.stats(QUEUE).await.unwrap(), self.model.stats());
    }

    async fn set_rules(&mut self) {
        let (group, bytes) = (
            self.pick(&GROUPS),
            self.rng.bool().then(|| vec![self.rng.u8(..)]),
        );
        self.t
            .store
            .set_rules(QUEUE, group, bytes.clone())
            .await
            .unwrap();
        let rules = self.t.store.rules(QUEUE, group).await.unwrap();
        assert_eq!(rules.as_ref().map(|rules| &rules.bytes), bytes.as_ref());
        if let Some(rules) = &rules {
            assert!(
                rules.version > 0
                    && self
                        .model
                        .rules
                        .values()
                        .all(|other| other.version != rules.version)
            );
        }
        self.model.rules.remove(group);
        self.model
            .rules
            .extend(rules.map(|rules| (group.to_owned(), rules)));
    }

    async fn clear(&mut self) {
        let group = Scope::Group(self.pick(&GROUPS).to_owned());
        let scope = self
            .rng
            .choice([group.clone(), group, Scope::Dead, Scope::All])
            .unwrap();
        let cleared = self.t.queue.clear(scope.clone()).await.unwrap();
        self.model.take_back_lapsed();
        assert_eq!(cleared, self.model.clear(&scope), "{scope:?}");
    }
}

cases! {
    __random_cases in random;

    /// Every answer is the model's, from a fixed seed.
    async fn random_steps_agree_with_the_model(t) {
        let mut walk = Walk { t: &t, rng: Rng::with_seed(1), model: Model::default(), ids: Vec::new(), leases: Vec::new() };
        for _ in 0..4000 {
            walk.model.now = t.clock.since_epoch();
            match walk.rng.u8(..100) {
                0..20 => walk.put().await,
                20..35 => walk.edit().await,
                35..52 => walk.claim().await,
                52..76 => walk.settle().await,
                76..80 => walk.find().await,
                80..85 => walk.compare_everything().await,
                85..87 => walk.set_rules().await,
                87..89 => walk.clear().await,
                89..91 => {
                    walk.model.paused = walk.rng.u8(..5) == 0;
                    t.store.set_paused(QUEUE, walk.model.paused).await.unwrap();
                }
                91 => t.clock.set(Timestamp::floor(walk.model.now - SECOND)),
                _ => t.clock.advance(walk.delay()),
            }
        }
    }

    /// Not from an older pass, and not for a message that has changed since its page was read.
    async fn a_pass_applies_only_moves_that_still_hold(t) {
        t.queue.schedule_many(["claimed", "moved", "rescheduled"].map(|key| keyed(key).group("g"))).await.unwrap();
        let claim = Claim { limit: 1, lease: HOUR, token: 1 };
        t.store.set_rules(QUEUE, "g", None).await.unwrap();
        let old = t.store.retime(QUEUE, "g", None).await.unwrap().unwrap();
        let moves: Vec<_> = old.messages.iter().map(|times| Times { deadline: t.now() + HOUR, ..*times }).collect();
        t.store.set_rules(QUEUE, "g", None).await.unwrap();

        let done = |pass, through| Some(Retimed { pass, moves: moves.clone(), through });
        let page = t.store.retime(QUEUE, "g", done(old.pass, old.through)).await.unwrap().unwrap();
        assert_eq!((&page.messages, page.messages.len()), (&old.messages, 3));
        assert_eq!(t.store.claim(QUEUE, claim).await.unwrap().retiming.as_deref(), Some("g"));
        t.queue.reschedule("rescheduled", SECOND).await.unwrap();

        let mut next = t.store.retime(QUEUE, "g", done(page.pass, page.through)).await.unwrap();
        while let Some(page) = next {
            let done = Retimed { pass: page.pass, moves: Vec::new(), through: page.through };
            next = t.store.retime(QUEUE, "g", Some(done)).await.unwrap();
        }
        let deadlines = [t.deadline("claimed").await, t.deadline("moved").await, t.deadline("rescheduled").await];
        assert_eq!(deadlines, [t.now(), t.now() + HOUR, t.now() + SECOND]);
        assert_eq!(t.store.claim(QUEUE, Claim { token: 2, ..claim }).await.unwrap().retiming, None);
    }
}
