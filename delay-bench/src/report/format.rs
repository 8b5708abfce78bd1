//! Figures as people read them.

/// About three significant digits.
pub fn number(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 | 99.95.. => 0,
        9.995.. => 1,
        0.1.. => 2,
        small => 1 - small.log10().floor() as i32,
    };
    format!("{value:.*}", decimals as usize)
}

/// `2.50x`.
pub fn ratio(value: f64) -> String {
    format!("{}x", number(value))
}

/// `48.0 B`.
pub fn bytes(value: f64) -> String {
    format!("{} B", number(value))
}

/// Nanoseconds in a unit that suits them: `1.50 ms`.
pub fn nanos(value: f64) -> String {
    let (scale, unit) = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")]
        .into_iter()
        .find(|&(scale, _)| value >= scale)
        .unwrap_or((1.0, "ns"));
    format!("{} {unit}", number(value / scale))
}

/// A count as `--size` takes it: `100k`.
pub fn size(count: usize) -> String {
    let (scale, suffix) = [(1_000_000, "M"), (1_000, "k")]
        .into_iter()
        .find(|&(scale, _)| count >= scale && count.is_multiple_of(scale))
        .unwrap_or((1, ""));
    format!("{}{suffix}", count / scale)
}

/// A median and half its range: `31.5 ±2%`.
pub fn with_spread(summary: &crate::stats::Summary) -> String {
    match summary.repeats {
        1 => number(summary.median),
        _ => format!(
            "{} ±{:.0}%",
            number(summary.median),
            summary.spread() * 100.0
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_figure_is_never_rounded_to_zero() {
        assert_eq!(
            [0.0, 0.000_42, 0.5, 31.46, 1234.5].map(number),
            ["0", "0.00042", "0.50", "31.5", "1234"]
        );
    }

    #[test]
    fn units_follow_the_magnitude() {
        assert_eq!(
            [12.0, 67_000.0, 1.5e6].map(nanos),
            ["12.0 ns", "67.0 µs", "1.50 ms"]
        );
        assert_eq!(
            [10, 1500, 100_000, 10_000_000].map(size),
            ["10", "1500", "100k", "10M"]
        );
    }
}
