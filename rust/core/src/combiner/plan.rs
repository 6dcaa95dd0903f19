//! What a run is asked to do, and where it writes.

use super::row::Shape;
use super::table::Table;
use super::workers::Workers;
use crate::cell::Cell;

const MICROSECONDS_A_MINUTE: i64 = 60_000_000;

/// Outcomes, with one entry in each slice.
#[derive(Clone, Copy, Default)]
pub struct Arrivals<'a> {
    pub series: &'a [u32],
    pub times: &'a [i64],
    /// Without it, an outcome goes to every forecast of its series and time.
    pub issued: Option<&'a [i64]>,
    pub outcomes: &'a [f64],
    pub known: &'a [i64],
}

/// Which rows are issued, and as what.
#[derive(Clone, Copy, Default)]
pub struct Plan<'a> {
    /// The table's row for each step. Without it, every row in order.
    pub order: Option<&'a [usize]>,
    /// Whether each step is the last of its issue. Without it, each is.
    pub closes: Option<&'a [bool]>,
    /// For each step, numbered in order of first sight.
    pub tasks: Option<&'a [u32]>,
    /// The series and the horizon of each task. A task past its end is a series of its own.
    pub cells: &'a [[u32; 2]],
    /// For each row of the table, the number of its context, from 1 on.
    pub contexts: Option<&'a [u8]>,
    /// For each row of the table, the local time that it forecasts, in microseconds.
    pub local_times: Option<&'a [i64]>,
    /// The expert of each column. Experts past the pool's end join it.
    pub slots: &'a [usize],
    pub clock: Clock<'a>,
    /// With keys, rows without an outcome are kept until it comes.
    pub keys: Option<Keys<'a>>,
    /// Outcomes for rows that earlier runs kept.
    pub arrivals: Arrivals<'a>,
    /// Without this, the model only forecasts.
    pub learn: bool,
    /// Whether the model will be given no other table. Rows that it cannot learn need not wait.
    pub is_last: bool,
}

/// An outcome is learned before the first issue whose cutoff is at least its `known`.
#[derive(Clone, Copy, Default)]
pub enum Clock<'a> {
    /// Each issue is one tick, and its outcomes are known after the model's delay.
    #[default]
    Counting,
    /// Ticks that the caller has counted: a cutoff for each issue, and `known` for each row. The
    /// model is left at the tick `settle`, and later issues are made by a copy of it.
    Counted { cutoffs: &'a [i64], known: &'a [i64], settle: i64 },
    /// The same in moments. What became known between two issues is learned as one minibatch, in
    /// order of issue, the series' rank, and time.
    Dated { cutoffs: &'a [i64], known: &'a [i64], ranks: &'a [u32] },
}

/// For each row of the table.
#[derive(Clone, Copy)]
pub struct Keys<'a> {
    pub times: &'a [i64],
    /// On a clock that counts, the row's place among those of its series and time.
    pub issued: &'a [i64],
}

impl Plan<'_> {
    pub fn steps(&self, table: &Table) -> usize {
        self.order.map_or(table.rows(), <[usize]>::len)
    }

    #[inline(always)]
    pub(super) fn row(&self, step: usize) -> usize {
        self.order.map_or(step, |order| order[step])
    }

    /// A step's time and issue, or zeros if there are no keys.
    #[inline(always)]
    pub(super) fn moments(&self, step: usize) -> [i64; 2] {
        let row = self.row(step);
        self.keys.map_or([0; 2], |keys| [keys.times[row], keys.issued[row]])
    }

    /// A step as [`Wild::outcomes`] lists it.
    pub(super) fn place(&self, step: usize) -> [i64; 3] {
        [step as i64, self.numbers(step)[1].into(), self.moments(step)[0]]
    }

    /// A step's task, series and horizon.
    #[inline(always)]
    pub(super) fn numbers(&self, step: usize) -> [u32; 3] {
        let task = self.tasks.map_or(0, |tasks| tasks[step]);
        let [series, horizon] = self.cells.get(task as usize).copied().unwrap_or([task, 0]);
        [task, series, horizon]
    }

    #[inline(always)]
    pub(super) fn cell(&self, step: usize) -> Cell {
        let [task, series, horizon] = self.numbers(step);
        let minute = |times: &[i64]| times[self.row(step)].div_euclid(MICROSECONDS_A_MINUTE) as f64;
        Cell {
            task: task as usize,
            series: series as usize,
            horizon: horizon as usize,
            context: self.contexts.map_or(0, |contexts| contexts[self.row(step)].into()),
            minute: self.local_times.map(minute),
        }
    }

    /// The step after the last of the issue that has `step`.
    #[inline(always)]
    pub(super) fn issue_end(&self, step: usize) -> usize {
        let rest = self.closes.and_then(|closes| closes[step..].iter().position(|&last| last));
        step + rest.unwrap_or(0) + 1
    }

    pub(super) fn largest_issue(&self) -> usize {
        let issues = self.closes.unwrap_or_default().split_inclusive(|&last| last);
        issues.map(<[bool]>::len).max().unwrap_or(1)
    }

    pub(super) fn fits(&self, table: &Table) -> bool {
        let (steps, rows) = (self.steps(table), table.rows());
        let issues =
            self.closes.map_or(steps, |closes| closes.iter().filter(|&&last| last).count());
        self.slots.len() == table.columns()
            && self.order.is_none_or(|order| order.iter().all(|&row| row < rows))
            && self
                .closes
                .is_none_or(|closes| closes.len() == steps && closes.last() != Some(&false))
            && self.tasks.is_none_or(|tasks| tasks.len() == steps)
            && self.contexts.is_none_or(|contexts| contexts.len() == rows)
            && self.local_times.is_none_or(|times| times.len() == rows)
            && self.keys.is_none_or(|keys| keys.times.len() == rows && keys.issued.len() == rows)
            && match self.clock {
                Clock::Counting => true,
                Clock::Counted { cutoffs, known, .. } | Clock::Dated { cutoffs, known, .. } => {
                    cutoffs.len() == issues && known.len() == rows
                }
            }
    }
}

/// What stays the same throughout a run.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub table: Table<'a>,
    pub plan: Plan<'a>,
    /// `None` if the columns are the experts in order.
    pub slots: Option<&'a [usize]>,
    pub shape: Shape,
    /// The number of offsets in a row.
    pub levels: usize,
    pub first_serial: u64,
    /// The first step whose weights the output has room for.
    pub first_weighed: usize,
    pub workers: Workers,
}

/// Results, with one row for each step.
pub struct Output<'a> {
    /// `width` values in a row.
    pub predictions: &'a mut [f64],
    /// One value for each quantile level, or else one.
    pub offsets: &'a mut [f64],
    /// One value for each column and ensemble, for as many of the last steps as fit.
    pub weights: &'a mut [f64],
    /// The interval's ends and then the quantiles, where the model has them.
    pub calibrated: &'a mut [f64],
}

/// What the rule found wild during a run.
#[derive(Default)]
pub struct Wild {
    /// The step and the expert.
    pub forecasts: Vec<[i64; 2]>,
    /// The step, which is negative for a row of an earlier run, the series and the time.
    pub outcomes: Vec<[i64; 3]>,
}
