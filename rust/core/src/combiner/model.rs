//! The combiner's state.

use serde::{Deserialize, Serialize};

use super::limits::Limits;
use super::row::{Row, Shape};
use super::table::{check_outcome, fits, largest_for};
use super::waiting::{Block, Waiting};
use crate::Result;
use crate::calibration::Calibration;
use crate::error::{ensure, intact};
use crate::experts::{Ensemble, Loss, RuleSpec, Scheme, Scratch, Update};
use crate::simd::Vector;
use crate::snapshot::{Count, Saved, packed};

#[derive(Clone, Debug, Deserialize)]
pub struct Settings {
    pub rule: RuleSpec,
    /// One for each quantile level, or else one.
    pub losses: Vec<Loss>,
    pub update: Update,
    pub interval: Option<f64>,
    /// The levels of the quantiles to make from point forecasts.
    pub quantiles: Vec<f64>,
    pub limits: Option<(Option<f64>, Option<f64>)>,
    pub delay: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Combiner {
    pub(super) experts: usize,
    pub(super) width: usize,
    pub(super) delay: u64,
    #[serde(alias = "blends")]
    pub(super) ensembles: Vec<Ensemble>,
    pub(super) calibration: Calibration,
    pub(super) limits: Limits,
    /// Whether the clock shows moments. Otherwise it counts times.
    pub(super) dated: bool,
    /// Outcomes that are known by this tick or moment have been learned.
    #[serde(with = "packed::one")]
    pub(super) clock: i64,
    pub(super) issued: Count,
    pub(super) learned: Count,
    pub(super) waiting: Waiting,
    #[serde(skip)]
    pub(super) scratch: Scratch,
}

impl Combiner {
    /// `width` is the number of values in one forecast.
    pub fn new(settings: Settings, prior: &[f64], width: usize) -> Result<Self> {
        let Settings { rule, mut losses, update, interval, quantiles, limits, delay } = settings;
        ensure!(fits(&losses, width), "this loss does not take forecasts of {width} values");
        let calibration = Calibration::new(interval, &quantiles)?;
        ensure!(calibration.outputs() == 0 || width == 1, "intervals need point forecasts");
        let limits = if losses[0].is_on_probabilities() {
            Limits::none()
        } else {
            let ends = |(low, high): (Option<f64>, Option<f64>)| {
                (low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY))
            };
            Limits::new(limits.map(ends))
        };
        ensure!(limits.is_valid(), "the lower limit is above the upper");
        if losses.len() > 1 && rule.abilities().joins_levels {
            let level = |loss: &Loss| if let Loss::Pinball(level) = loss { *level } else { 0.5 };
            losses = vec![Loss::Quantiles(losses.iter().map(level).collect())];
        }
        Ok(Self {
            experts: prior.len(),
            width,
            delay,
            ensembles: losses
                .into_iter()
                .map(|loss| Ensemble::new(rule.clone(), loss, update, prior))
                .collect::<Result<_>>()?,
            calibration,
            limits,
            dated: false,
            clock: 0,
            issued: Count(0),
            learned: Count(0),
            waiting: Waiting::default(),
            scratch: Scratch::default(),
        })
    }

    pub fn experts(&self) -> usize {
        self.experts
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of weight vectors: one, or one for each quantile level.
    pub fn ensembles(&self) -> usize {
        self.ensembles.len()
    }

    /// The number of offsets: one for each quantile level, or else one.
    #[inline(always)]
    pub fn levels(&self) -> usize {
        if self.loss().is_on_probabilities() { 1 } else { self.width }
    }

    /// The number of interval ends and quantiles that go with a forecast.
    #[inline(always)]
    pub fn calibrated(&self) -> usize {
        self.calibration.outputs()
    }

    pub fn clock(&self) -> i64 {
        self.clock
    }

    pub fn rows_learned(&self) -> u64 {
        self.learned.0
    }

    /// Whether any outcome has been given and not yet learned.
    pub fn has_due(&self) -> bool {
        !self.waiting.due.is_empty()
    }

    /// How many tasks, series and horizons the waiting rows take for granted.
    pub fn waiting_extent(&self) -> [usize; 3] {
        let cells =
            self.waiting.blocks().flat_map(|block| &block.entries).map(|entry| entry.cell());
        cells.fold([0; 3], |[tasks, series, horizons], cell| {
            [tasks.max(cell.task + 1), series.max(cell.series + 1), horizons.max(cell.horizon + 1)]
        })
    }

    /// A bound on the total regret against the plain average, if the rule has one.
    pub fn regret_bound(&self) -> Option<f64> {
        // An outcome beyond stated limits makes them cost what the rule cannot see.
        let ends = [f64::NEG_INFINITY, f64::INFINITY];
        let unlimited = ends.iter().all(|&end| self.limits.apply(end, true) == end);
        let holds = self.delay == 0 && !self.dated && unlimited;
        self.ensembles.iter().map(Ensemble::regret_bound).sum::<Option<f64>>().filter(|_| holds)
    }

    pub fn set_scheme(&mut self, scheme: Scheme) {
        self.scratch.scheme = Some(scheme);
    }

    pub(super) fn losses(&self) -> Vec<Loss> {
        self.ensembles.iter().map(|ensemble| ensemble.loss().clone()).collect()
    }

    /// The first level's, where there are several.
    #[inline(always)]
    pub(super) fn loss(&self) -> &Loss {
        self.ensembles[0].loss()
    }

    #[inline(always)]
    pub(super) fn rule(&self) -> &RuleSpec {
        self.ensembles[0].rule()
    }

    #[inline(always)]
    pub(super) fn shape(&self) -> Shape {
        Shape { experts: self.experts, width: self.width, ensembles: self.ensembles.len() }
    }

    pub(super) fn check_outcome(&self, outcome: f64) -> std::result::Result<(), String> {
        check_outcome(self.loss(), outcome, self.width, largest_for(self.rule()))
    }

    pub(super) fn grow(&mut self, experts: usize) {
        while self.experts < experts {
            self.ensembles.iter_mut().for_each(Ensemble::add_expert);
            self.experts += 1;
        }
        self.scratch.fit(self.experts);
    }
}

impl Saved for Combiner {
    fn renew(&mut self) {
        self.ensembles.iter_mut().for_each(Ensemble::renew);
    }

    fn check(&self) -> Result<()> {
        intact(
            fits(&self.losses(), self.width) && (self.calibrated() == 0 || self.width == 1),
            "loss",
        )?;
        intact(self.ensembles.iter().all(|ensemble| ensemble.is_valid(self.experts)), "weights")?;
        intact(self.limits.is_valid(), "limits")?;
        let (mut row, mut space) = (Row::default(), Vector::default());
        let mut whole = |block: &Block, due: bool| {
            block.is_valid()
                && block.entries.iter().enumerate().all(|(index, entry)| {
                    let report = row.unpack(block.numbers(index, &mut space), self.shape());
                    report.is_some_and(|report| due || report.len() >= self.report_size(0))
                        && row.is_finite()
                        && due != entry.outcome.is_nan()
                        && self.check_outcome(entry.outcome).is_ok()
                })
        };
        let open = self.waiting.open.values().all(|block| whole(block, false));
        intact(open && self.waiting.due.values().all(|block| whole(block, true)), "waiting row")
    }
}
