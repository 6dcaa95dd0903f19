//! What the rules and the calibration both know of a row.

/// Forecasts that differ by less than this share of their size agree up to rounding. A scale-free
/// rule would otherwise take that rounding for evidence.
pub(crate) const ROUNDING: f64 = 1e-13;

/// Whose row it is. Tasks, series and horizons are each numbered in order of first sight.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cell {
    /// One series at one horizon.
    pub task: usize,
    pub series: usize,
    pub horizon: usize,
    /// The kind of row, such as a promotion week; 0 if the user has not said.
    pub context: usize,
    /// The local time that is forecast, in minutes. Known only at issue, and only for dates.
    pub minute: Option<f64>,
}

/// A row's place among those whose outcomes became known together, which are learned in turn.
#[derive(Clone, Copy)]
pub(crate) struct Minibatch {
    pub rows: usize,
    /// Those of them at this row's horizon, and those in its series.
    pub alike: [usize; 2],
    pub last: bool,
    pub batch: HorizonBatch,
}

/// A row's place among those of its minibatch that share its horizon and context.
#[derive(Clone, Copy)]
pub(crate) struct HorizonBatch {
    pub rows: usize,
    pub last: bool,
}

impl Minibatch {
    pub const SINGLE: Self =
        Self { rows: 1, alike: [1; 2], last: true, batch: HorizonBatch { rows: 1, last: true } };
}

/// `items[index]`, after any that are missing have been made.
#[inline(always)]
pub(crate) fn grown<T>(items: &mut Vec<T>, index: usize, new: impl FnMut() -> T) -> &mut T {
    if index >= items.len() {
        items.resize_with(index + 1, new);
    }
    &mut items[index]
}
