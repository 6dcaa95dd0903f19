//! How much larger than in its series' other rows an error is in one season or context.

use serde::{Deserialize, Serialize};

use crate::cell::HorizonBatch;
use crate::decay::DecayingMean;
use crate::seasons::{EVIDENCE, Season, Seasons};
use crate::share::Share;

/// No season or context makes errors more than this many times larger or smaller.
const STRONGEST: f64 = 10.0;
/// An error counts as at most this many of those expected.
pub(super) const LOUDEST: f64 = 8.0;
/// A context starts with this many rows like all the others.
const FIRST_ROWS: f64 = 5.0;

fn held(factor: f64) -> f64 {
    factor.clamp(1.0 / STRONGEST, STRONGEST)
}

/// That of one context at one horizon.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Scaling {
    /// The context's errors, in usual errors of their series and season.
    size: DecayingMean,
    /// Of the day's effect and the week's.
    shares: [Share; 2],
}

impl Scaling {
    /// `all` is the size of the errors in all contexts.
    pub fn of_context(&self, all: DecayingMean) -> f64 {
        let all = all.mean();
        if all > 0.0 { held(self.size.shrunk(all, FIRST_ROWS) / all) } else { 1.0 }
    }

    pub fn learn_context(&mut self, all: &mut DecayingMean, size: f64, paces: [f64; 2]) {
        all.add(size, 1.0 - 0.02 * paces[0]);
        self.size.add(size, 1.0 - 0.02 * paces[1]);
    }

    pub fn season(&self, seasons: &Seasons, task: usize, minute: f64) -> Season {
        let effect = |slot: f64, all: f64| if all > 0.0 { held(slot / all) - 1.0 } else { 0.0 };
        let effects = seasons.effects(task, minute, effect);
        Season { minute, effects, taken: self.factors(effects).iter().product() }
    }

    fn factors(&self, effects: [f64; 2]) -> [f64; 2] {
        std::array::from_fn(|cycle| 1.0 + self.shares[cycle].get() * effects[cycle])
    }

    /// `size` is the error over `usual`, which is what was expected but for the season.
    pub fn learn_season(
        &mut self,
        seasons: &mut Seasons,
        task: usize,
        season: Season,
        (size, usual): (f64, f64),
    ) {
        let (factors, error) = (self.factors(season.effects), size * usual);
        seasons.learn(task, season.minute, [error, error / factors[0]]);
        for (cycle, effect) in season.effects.into_iter().enumerate() {
            // Least squares, weighted as an error's variance grows with its size.
            let weight = effect / (factors[cycle] * factors[cycle]);
            self.shares[cycle].charge(weight * (1.0 - size / factors[1 - cycle]), weight * effect);
        }
    }

    pub fn close(&mut self, batch: HorizonBatch) {
        if batch.last {
            self.shares.iter_mut().for_each(|share| share.close_minibatch(EVIDENCE, 1.0));
        }
    }
}
