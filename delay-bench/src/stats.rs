//! Summaries of repeated measurements.

use serde::Serialize;

/// The median of some repeats, and their range.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Summary {
    /// The middle repeat, or the mean of the middle two.
    pub median: f64,
    /// The lowest repeat.
    pub min: f64,
    /// The highest repeat.
    pub max: f64,
    /// How many repeats there were.
    pub repeats: usize,
}

impl Summary {
    /// Summarizes `samples`, of which there must be at least one.
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<f64> = samples.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let repeats = sorted.len();
        Self {
            median: sorted[(repeats - 1) / 2].midpoint(sorted[repeats / 2]),
            min: sorted[0],
            max: sorted[repeats - 1],
            repeats,
        }
    }

    /// Half the range, as a fraction of the median.
    pub fn spread(&self) -> f64 {
        (self.max - self.min) / 2.0 / self.median
    }
}

/// The geometric mean, or `None` of nothing.
pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logs: Vec<f64> = values.into_iter().map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_the_spread_but_not_the_median() {
        let summary = Summary::of([10.0, 48.0, 8.0]);
        assert_eq!((summary.median, summary.spread()), (10.0, 2.0));
        assert_eq!(Summary::of([4.0, 1.0, 2.0, 9.0]).median, 3.0);
    }

    #[test]
    fn a_gain_and_an_equal_loss_cancel() {
        assert!((geometric_mean([4.0, 0.25]).unwrap() - 1.0).abs() < 1e-12);
        assert_eq!(geometric_mean([]), None);
    }
}
