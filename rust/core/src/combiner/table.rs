//! The input table, and the checks that it passes before anything is learned.

use crate::error::ensure;
use crate::experts::{Loss, RuleSpec};
use crate::simd::*;
use crate::{Error, Matrix, Result};

/// Most rules add up fourth powers of the data, which must stay finite.
const LARGEST: f64 = 1e60;
/// How far probabilities may be from summing to 1, or from rising, by rounding.
const TOLERANCE: f64 = 1e-6;

#[derive(Clone, Copy)]
pub struct Table<'a> {
    /// Each row holds `width` values for each column. NaN means asleep.
    pub forecasts: Matrix<'a>,
    pub width: usize,
    pub awake: Option<Matrix<'a>>,
    /// NaN where the outcome is not known.
    pub outcomes: &'a [f64],
}

impl<'a> Table<'a> {
    pub fn rows(&self) -> usize {
        self.forecasts.rows()
    }

    pub fn columns(&self) -> usize {
        self.forecasts.columns() / self.width.max(1)
    }

    /// `rows` rows, from `start` on.
    pub(super) fn part(&self, start: usize, rows: usize) -> Result<Self> {
        let cut = |matrix: Matrix<'a>| {
            Matrix::new(&matrix.onward(start)[..rows * matrix.columns()], rows, matrix.columns())
        };
        Ok(Self {
            forecasts: cut(self.forecasts)?,
            width: self.width,
            awake: self.awake.map(cut).transpose()?,
            outcomes: &self.outcomes[start..][..rows],
        })
    }

    /// How awake one expert is, and its forecast.
    #[inline(always)]
    pub(super) fn cell(&self, row: usize, column: usize) -> (f64, &'a [f64]) {
        let forecast = &self.forecasts.row(row)[column * self.width..][..self.width];
        let awake = self.awake.map_or(1.0, |awake| awake.row(row)[column]);
        (if forecast[0].is_nan() || awake.is_nan() { 0.0 } else { awake }, forecast)
    }

    /// `losses` holds one loss for each quantile level, or else one. Without a rule, the table is
    /// only to be scored.
    pub(super) fn check(&self, losses: &[Loss], rule: Option<&RuleSpec>) -> Result<()> {
        dispatch!(simd => self.check_on(simd, losses, rule))
    }

    #[simd]
    fn check_on<S: Simd>(&self, simd: S, losses: &[Loss], rule: Option<&RuleSpec>) -> Result<()> {
        let sleepless = rule.filter(|rule| !rule.abilities().takes_sleepers).map(RuleSpec::name);
        let largest = rule.map_or(f64::MAX, largest_for);
        let (rows, columns) = (self.rows(), self.columns());
        ensure!(
            fits(losses, self.width) && columns * self.width == self.forecasts.columns(),
            "this loss does not take forecasts of {} values",
            self.width
        );
        ensure!(
            self.outcomes.len() == rows,
            "there are {} outcomes for {rows} rows of forecasts",
            self.outcomes.len()
        );
        ensure!(
            self.awake.is_none_or(|awake| (awake.rows(), awake.columns()) == (rows, columns)),
            "awake must have {rows} rows and {columns} columns, like the forecasts"
        );
        let plain = !losses[0].is_on_probabilities() && self.awake.is_none() && sleepless.is_none();
        // Nearly always, one look at every number shows that no row needs its own.
        let (values, any_outcome) = (
            self.forecasts.onward(0),
            losses[0].bounds().is_none() && !matches!(losses[0], Loss::Percentage),
        );
        let within = |values: &[f64]| {
            !values.iter().fold(false, |large, value| large | (value.abs() > largest))
        };
        if plain && any_outcome && self.width == 1 && within(values) && within(self.outcomes) {
            return Ok(());
        }
        for row in 0..rows {
            let located = |column, problem| Error::Cell { row, column, problem };
            check_outcome(&losses[0], self.outcomes[row], self.width, largest)
                .map_err(|problem| located(None, problem))?;
            if plain && self.is_common(simd, row, largest) {
                continue;
            }
            for column in 0..columns {
                self.check_cell(&losses[0], row, column, largest)
                    .map_err(|problem| located(Some(column), problem))?;
            }
            if let Some(rule) = sleepless
                && (0..columns).any(|column| self.cell(row, column).0 > 0.0)
                && let Some(column) = (0..columns).find(|&column| self.cell(row, column).0 < 1.0)
            {
                return Err(located(
                    Some(column),
                    format!("{rule} cannot take a sleeping expert; use Auto, MLpol or BOA"),
                ));
            }
        }
        Ok(())
    }

    /// Whether no value is too large, and none is missing from a forecast that has several.
    #[inline(always)]
    fn is_common<S: Simd>(&self, simd: S, row: usize, largest: f64) -> bool {
        let (values, len) = (self.forecasts.onward(row), self.forecasts.columns());
        let (mut large, mut missing) = (Mask::splat(simd, false), Mask::splat(simd, false));
        for chunk in 0..len.div_ceil(WIDTH) {
            let values = load_or(simd, values, len, chunk, 0.0);
            large |= values.abs().simd_gt(largest);
            missing |= values.is_nan();
        }
        !large.any_true() && (self.width == 1 || !missing.any_true())
    }

    fn check_cell(
        &self,
        loss: &Loss,
        row: usize,
        column: usize,
        largest: f64,
    ) -> std::result::Result<(), String> {
        let (_, forecast) = self.cell(row, column);
        let awake = self.awake.map_or(1.0, |awake| awake.row(row)[column]);
        if !(0.0..=1.0).contains(&awake) && !awake.is_nan() {
            return Err(format!("awake must be between 0 and 1, not {awake}"));
        }
        if awake == 0.0 || awake.is_nan() || forecast.iter().all(|value| value.is_nan()) {
            return Ok(());
        }
        if forecast.iter().any(|value| value.is_nan()) {
            return Err("only part of the forecast is missing".into());
        }
        if let Some(value) = forecast.iter().find(|value| value.abs() > largest) {
            return Err(too_large("forecast", *value));
        }
        let within = || forecast.iter().all(|value| (-TOLERANCE..=1.0 + TOLERANCE).contains(value));
        match loss {
            Loss::Log | Loss::Brier
                if !within() || (forecast.iter().sum::<f64>() - 1.0).abs() > TOLERANCE =>
            {
                Err(format!(
                    "probabilities must not be negative and must sum to 1, but they are {forecast:?}"
                ))
            }
            Loss::Crps(_) if !within() || !forecast.is_sorted_by(|a, b| a - TOLERANCE <= *b) => {
                Err("a distribution function must rise from 0 to at most 1".into())
            }
            _ => Ok(()),
        }
    }
}

/// The largest size of a forecast or outcome that the rule takes.
#[inline(always)]
pub(super) fn largest_for(rule: &RuleSpec) -> f64 {
    if rule.abilities().takes_any_size { f64::MAX } else { LARGEST }
}

fn too_large(what: &str, value: f64) -> String {
    if value.is_finite() {
        format!("the {what} is {value:e}; this rule takes only values within ±{LARGEST:e}")
    } else {
        format!("the {what} is {value}; it must be finite")
    }
}

/// Whether forecasts of `width` values suit these losses.
pub(super) fn fits(losses: &[Loss], width: usize) -> bool {
    match losses {
        [] => false,
        [loss] => loss.accepts(width),
        levels => {
            levels.len() == width && levels.iter().all(|level| matches!(level, Loss::Pinball(_)))
        }
    }
}

pub(super) fn check_outcome(
    loss: &Loss,
    outcome: f64,
    width: usize,
    largest: f64,
) -> std::result::Result<(), String> {
    if outcome.is_nan() {
        return Ok(());
    }
    if outcome.abs() > largest {
        return Err(too_large("outcome", outcome));
    }
    match (loss, loss.bounds()) {
        (_, Some((low, high))) if !(low..=high).contains(&outcome) => {
            Err(format!("the outcome {outcome} is outside the loss's bounds [{low}, {high}]"))
        }
        (Loss::Percentage, _) if outcome.abs() < 1.0 / LARGEST => {
            Err("percentage loss is undefined for an outcome of 0".into())
        }
        (Loss::Log | Loss::Brier, _)
            if outcome.fract() != 0.0 || !(0.0..width as f64).contains(&outcome) =>
        {
            Err(format!("the outcome must be a class from 0 to {}, not {outcome}", width - 1))
        }
        _ => Ok(()),
    }
}
