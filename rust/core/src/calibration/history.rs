//! How large the errors of one series at one horizon have been, whatever a broken feed sends.
//!
//! An error far above the usual size counts as a moderate one. Several in a row are a true change
//! of scale, and so are several far below it: the history then starts again from them.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use crate::cell::ROUNDING;
use crate::decay::DecayingMean;
use crate::simd::*;

/// The errors that must be seen before their mean is trusted: three, as their weight decays.
const WARM_UP: f64 = 2.5;
/// What is this many times the usual error is wild.
pub(super) const WILD: f64 = 30.0;
/// A wild error counts as this many usual ones.
const SUSPECT: f64 = 3.0;
/// The wild errors in a row that make a change of scale, and likewise the tiny ones.
const RISE: i64 = 5;
const FALL: i64 = 8;
/// Sizes stop here, so that their sums cannot overflow.
pub(super) const LARGEST: f64 = 1e300;

#[derive(Clone, Copy, Default, Serialize, Deserialize, Pod, Zeroable)]
#[repr(C)]
pub(super) struct History {
    recent_error: DecayingMean,
    error: DecayingMean,
    spread: DecayingMean,
}

impl History {
    fn add(&mut self, error: f64, spread: f64, pace: f64) {
        self.recent_error.add(error, 1.0 - 0.2 * pace);
        self.error.add(error, 1.0 - 0.02 * pace);
        self.spread.add(spread, 1.0 - 0.02 * pace);
    }

    fn starting_from(error: f64, spread: f64) -> Self {
        let mut history = Self::default();
        (0..RISE).for_each(|_| history.add(error, spread, 1.0));
        history
    }

    fn size(&self) -> f64 {
        self.error.mean().max(self.recent_error.mean())
    }

    pub fn is_warm(&self) -> bool {
        self.error.weight() >= WARM_UP
    }

    fn is_settled(&self) -> bool {
        self.is_warm() && self.size() > 0.0
    }
}

/// The experts' point forecasts for one row. One that sleeps or was set aside has a weight of 0.
pub(crate) struct Experts<'a, C> {
    pub values: &'a Padded<C>,
    pub weights: &'a Padded<C>,
}

/// What became of an error.
#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub believed: bool,
    /// Whether the history started again, in other units.
    pub restarted: bool,
}

/// Four guesses at the size of one row's error.
#[derive(Clone, Copy)]
pub(super) struct Guesses {
    pub usual: f64,
    pub recent: f64,
    /// The usual error, scaled by how much the experts disagree on this row.
    pub today: f64,
    /// That of the horizon's other series, as far as they are of this one's size.
    pub shared: f64,
}

impl Guesses {
    pub fn times(self, factor: f64) -> Self {
        let Self { usual, recent, today, shared } = self;
        let [usual, recent, today, shared] = [usual, recent, today, shared].map(|x| x * factor);
        Self { usual, recent, today, shared }
    }
}

/// `error`, scaled by how much more than usual the experts disagree. Their disagreement counts
/// for little where it is small beside the error.
fn scaled_by_spread(error: f64, spread: f64, usual_spread: f64) -> f64 {
    if error > 0.0 {
        (error * ((spread + error / 2.0) / (usual_spread + error / 2.0))).min(LARGEST)
    } else {
        0.0
    }
}

/// Successive errors that were all wild (a positive length) or all tiny (a negative one).
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Run {
    length: i64,
    error: f64,
    spread: f64,
}

impl Run {
    fn add(&mut self, side: i64, error: f64, spread: f64) {
        if side != self.length.signum() || side == 0 {
            *self = Self::default();
        }
        if side != 0 {
            self.length = self.length.saturating_add(side);
            self.error += error;
            self.spread += spread;
        }
    }
}

/// One series at one horizon. `pool` is always the history of all the series at that horizon.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Errors {
    own: History,
    run: Run,
}

impl From<History> for Errors {
    fn from(own: History) -> Self {
        Self { own, run: Run::default() }
    }
}

impl Errors {
    /// The size against which wildness is judged. Without a history, anything at hand will do.
    fn yardstick(&self, pool: &History, forecast: f64, spread: f64) -> f64 {
        if self.own.is_settled() {
            self.own.size()
        } else {
            self.own.size().max(pool.error.mean()).max(forecast.abs()).max(spread).min(LARGEST)
        }
    }

    /// The awake experts' mean distance from the forecast, leaving out the wild ones.
    #[inline(always)]
    pub fn spread<S: Simd>(
        &self,
        simd: S,
        pool: &History,
        forecast: f64,
        Experts { values, weights }: Experts<impl Storage>,
    ) -> f64 {
        let (zero, mut nearest) = (splat(simd, 0.0), splat(simd, LARGEST));
        for chunk in weights.chunks() {
            let distance = (values.get(simd, chunk) - forecast).abs();
            let awake = weights.get(simd, chunk).simd_gt(0.0);
            nearest = nearest.min(awake.select(distance, nearest));
        }
        let reach = WILD * self.yardstick(pool, forecast, 0.0).max(nearest.reduce_min());
        let (mut total, mut mass) = (zero, zero);
        for chunk in weights.chunks() {
            let distance = (values.get(simd, chunk) - forecast).abs().min(LARGEST);
            let counted = distance.simd_gt(reach).select(zero, weights.get(simd, chunk));
            total = distance.mul_add(counted, total);
            mass += counted;
        }
        let spread = total.reduce_sum() / mass.reduce_sum().max(f64::MIN_POSITIVE);
        // Experts that agree up to rounding give no unit for the first errors.
        if spread > ROUNDING * forecast.abs() { spread } else { 0.0 }
    }

    /// Experts may or may not disagree more where errors are `factor` times as large. So the factor
    /// is taken out of the spread only as far as that brings it nearer to its mean.
    pub fn unexplained(&self, spread: f64, factor: f64) -> f64 {
        let divided = (spread / factor).min(LARGEST);
        self.own.spread.mean().max(spread.min(divided)).min(spread.max(divided))
    }

    pub fn guess(&self, pool: &History, forecast: f64, spread: f64) -> Guesses {
        let own = &self.own;
        let mut borrowed = scaled_by_spread(pool.error.mean(), spread, pool.spread.mean());
        if !pool.is_warm() {
            let seen = pool.error.weight();
            borrowed = (seen * borrowed + spread) / (seen + 1.0);
        }
        // Other series may be far larger than this one, so what is borrowed from them fades
        // quickly, and what it adds is capped.
        let allowance = if own.is_settled() { SUSPECT } else { WILD };
        let cap = allowance * self.yardstick(&History::default(), forecast, 0.0).max(spread);
        let strength = 2.0 * (-0.8 * own.error.weight()).exp();
        let usual = own.error.shrunk(borrowed, strength).min(if cap > 0.0 {
            cap.min(LARGEST)
        } else {
            LARGEST
        });
        let likeness = if usual > 0.0 {
            4.0 * (borrowed / (borrowed + usual)) * (usual / (borrowed + usual))
        } else {
            0.0
        };
        Guesses {
            usual,
            recent: own.recent_error.shrunk(usual, 0.6),
            today: scaled_by_spread(usual, spread, own.spread.shrunk(spread, strength)),
            shared: usual + likeness * likeness * (borrowed - usual),
        }
    }

    /// The error counts as divided by `factor`. `pace` is this row's share of its horizon's.
    pub fn learn(
        &mut self,
        pool: &mut History,
        forecast: f64,
        spread: f64,
        (outcome, factor): (f64, f64),
        pace: f64,
    ) -> Verdict {
        let (mut error, mut spread) = (((outcome - forecast).abs() / factor).min(LARGEST), spread);
        let (yardstick, usual) = (self.yardstick(pool, forecast, spread), self.own.error.mean());
        let wild = yardstick > 0.0 && error > WILD * yardstick;
        let tiny = self.own.is_settled() && WILD * error < usual;
        // An outcome of 0 is the same in all units, and sparse counts have long runs of them.
        if wild || outcome != 0.0 {
            self.run.add(i64::from(wild) - i64::from(tiny), error, spread);
        }
        if self.run.length >= RISE || self.run.length <= -FALL {
            let length = self.run.length.unsigned_abs() as f64;
            self.own = History::starting_from(self.run.error / length, self.run.spread / length);
            self.run = Run::default();
            // The errors now disowned may be most of what the pool holds.
            if wild || WILD * usual < pool.error.mean() {
                pool.add(error, spread, pace.sqrt());
            } else {
                *pool = self.own;
            }
            return Verdict { believed: !wild, restarted: true };
        }
        if wild {
            let known = [self.own.size(), spread].into_iter().find(|&size| size > 0.0);
            error = (SUSPECT * known.unwrap_or(yardstick)).min(LARGEST);
            spread = spread.min(error);
        }
        self.own.add(error, spread, 1.0);
        pool.add(error, spread, pace.sqrt());
        Verdict { believed: !wild, restarted: false }
    }
}
