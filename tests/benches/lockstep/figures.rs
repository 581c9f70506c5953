//! What a match is reduced to.

use std::{array, fmt};

/// One figure. Less is better.
pub struct Column {
    pub heading: &'static str,
    decimals: usize,
    /// By how much it may exceed the other library's and count as level. The two lose different
    /// datagrams, so chance alone makes a difference.
    margin: f64,
}

/// Means over the players, in the order of [`Figures::COLUMNS`].
pub struct Figures(pub [f64; Self::COLUMNS.len()]);

impl Figures {
    #[rustfmt::skip]
    pub const COLUMNS: [Column; 6] = [
        Column { heading: "stalls a minute", decimals: 1, margin: 1.0 },
        Column { heading: "input lag, ms", decimals: 1, margin: 1.0 },
        Column { heading: "mean depth", decimals: 2, margin: 0.1 },
        Column { heading: "deepest", decimals: 1, margin: 0.5 },
        Column { heading: "ticks rerun a second", decimals: 1, margin: 1.0 },
        Column { heading: "bytes a second", decimals: 0, margin: 0.0 },
    ];

    pub fn mean(runs: impl Iterator<Item = Self>) -> Self {
        let runs: Vec<_> = runs.collect();
        let sum = |index: usize| runs.iter().map(|run| run.0[index]).sum::<f64>();
        Self(array::from_fn(|index| sum(index) / runs.len() as f64))
    }

    pub fn stalls(&self) -> f64 {
        self.0[0]
    }

    /// The headings of the figures that exceed `other`'s by more than their margin.
    pub fn worse_than(&self, other: &Self) -> impl Iterator<Item = &'static str> {
        let excesses = self
            .0
            .into_iter()
            .zip(other.0)
            .map(|(ours, theirs)| ours - theirs);
        let columns = Self::COLUMNS.into_iter().zip(excesses);
        columns.filter_map(|(column, excess)| (excess > column.margin).then_some(column.heading))
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cell = |(value, column): (&f64, Column)| format!("{value:.*}", column.decimals);
        let cells: Vec<_> = self.0.iter().zip(Self::COLUMNS).map(cell).collect();
        f.write_str(&cells.join(" | "))
    }
}
