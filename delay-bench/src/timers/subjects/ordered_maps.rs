//! Ordered maps keyed by deadline and sequence number. The key is the handle.

use std::cell::Cell;
use std::collections::BTreeMap;

use crossbeam_skiplist::SkipMap;

use super::{Item, Setup, Subject};
use crate::timers::script::Nanos;

type Position = (Nanos, u64);

/// std's `BTreeMap`.
pub type BTree<T> = Ordered<BTreeMap<Position, T>>;

/// crossbeam's `SkipMap`. It lends removed values instead of returning them, hence the cell.
pub type CrossbeamSkipList<T> = Ordered<SkipMap<Position, Cell<Option<T>>>>;

/// A scheduler made of an ordered map.
#[derive(Debug)]
pub struct Ordered<M> {
    map: M,
    sequence: u64,
}

/// What a scheduler needs of an ordered map.
pub trait OrderedMap: Default {
    type Item: Item;
    fn put(&mut self, position: Position, item: Self::Item);
    fn take(&mut self, position: Position) -> Option<Self::Item>;
    fn take_due(&mut self, now: Nanos) -> Option<Self::Item>;
    fn earliest(&self) -> Option<Nanos>;
}

impl<M: OrderedMap> Subject for Ordered<M> {
    type Item = M::Item;
    type Handle = Position;

    fn new(_: Setup) -> Self {
        Self {
            map: M::default(),
            sequence: 0,
        }
    }

    #[inline(always)]
    fn schedule(&mut self, deadline: Nanos, item: M::Item) -> Position {
        self.sequence += 1;
        self.map.put((deadline, self.sequence), item);
        (deadline, self.sequence)
    }

    #[inline(always)]
    fn cancel(&mut self, position: Position) -> Option<M::Item> {
        self.map.take(position)
    }

    #[inline(always)]
    fn reschedule(&mut self, position: Position, deadline: Nanos) -> Position {
        self.map
            .take(position)
            .map_or(position, |item| self.schedule(deadline, item))
    }

    #[inline(always)]
    fn pop_due(&mut self, now: Nanos) -> Option<M::Item> {
        self.map.take_due(now)
    }

    #[inline(always)]
    fn peek(&mut self) -> Option<Nanos> {
        self.map.earliest()
    }
}

impl<T: Item> OrderedMap for BTreeMap<Position, T> {
    type Item = T;

    #[inline(always)]
    fn put(&mut self, position: Position, item: T) {
        self.insert(position, item);
    }

    #[inline(always)]
    fn take(&mut self, position: Position) -> Option<T> {
        self.remove(&position)
    }

    #[inline(always)]
    fn take_due(&mut self, now: Nanos) -> Option<T> {
        self.first_entry()
            .filter(|first| first.key().0 <= now)
            .map(|first| first.remove())
    }

    #[inline(always)]
    fn earliest(&self) -> Option<Nanos> {
        self.first_key_value().map(|(position, _)| position.0)
    }
}

impl<T: Item> OrderedMap for SkipMap<Position, Cell<Option<T>>> {
    type Item = T;

    #[inline(always)]
    fn put(&mut self, position: Position, item: T) {
        self.insert(position, Cell::new(Some(item)));
    }

    #[inline(always)]
    fn take(&mut self, position: Position) -> Option<T> {
        self.remove(&position)?.value().take()
    }

    #[inline(always)]
    fn take_due(&mut self, now: Nanos) -> Option<T> {
        let first = self.front().filter(|first| first.key().0 <= now)?;
        first.remove();
        first.value().take()
    }

    #[inline(always)]
    fn earliest(&self) -> Option<Nanos> {
        self.front().map(|first| first.key().0)
    }
}
