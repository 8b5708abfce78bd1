//! Seeded random operations, checked against an ordered map.

use super::model::{self, Shape};

cases! {
    __random_cases in random;

    /// Many short runs, each from its own clock origin.
    fn random_operations_on_few_items_match_an_ordered_map(new -> u64) {
        for seed in 0..200 {
            model::run(new(), seed, Shape { items: 4 + seed as usize / 3, steps: 1000 }, |_| {});
        }
    }

    /// Long enough to fill, split and merge whatever the backend is made of.
    fn random_operations_on_many_items_match_an_ordered_map(new -> u64) {
        for seed in 1000..1006 {
            model::run(new(), seed, Shape { items: 12_000, steps: 60_000 }, |_| {});
        }
    }
}
