//! Quantile levels: where their middle is, and how disagreement widens them.

use std::sync::OnceLock;

use crate::experts::loss::Loss;
use crate::simd::*;

/// The log odds over this are close to a level's normal score.
const LOGISTIC_SCALE: f64 = 1.8;

/// Two or more levels.
#[derive(Clone, Default)]
pub struct Levels {
    /// Each level's score, less that of the middle.
    scores: Vec<f64>,
    /// The levels on either side of the middle, each with its share in it.
    around: [(usize, f64); 2],
    /// From the lowest score to the highest.
    pub span: f64,
}

/// A model's levels, worked out from its loss when first needed.
#[derive(Clone, Default)]
pub struct KnownLevels(OnceLock<Levels>);

impl KnownLevels {
    #[inline(always)]
    pub fn of(&self, loss: &Loss) -> Option<&Levels> {
        let Loss::Quantiles(levels) = loss else { return None };
        Some(self.0.get_or_init(|| Levels::new(levels)))
    }
}

impl Levels {
    /// The middle is the median, or the level nearest to it if all lie on one side.
    pub fn new(levels: &[f64]) -> Self {
        let scores: Vec<f64> =
            levels.iter().map(|level| (level / (1.0 - level)).ln() / LOGISTIC_SCALE).collect();
        let low = scores.iter().copied().fold(f64::INFINITY, f64::min);
        let high = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let middle = low.max(0.0).min(high);
        let scores: Vec<f64> = scores.iter().map(|score| score - middle).collect();
        let nearest = |side: f64| {
            (0..scores.len())
                .filter(|&level| side * scores[level] >= 0.0)
                .min_by(|&a, &b| scores[a].abs().total_cmp(&scores[b].abs()))
                .unwrap_or(0)
        };
        let (below, above) = (nearest(-1.0), nearest(1.0));
        let gap = scores[above] - scores[below];
        let share = if gap > 0.0 { -scores[below] / gap } else { 0.0 };
        Self { around: [(below, 1.0 - share), (above, share)], span: high - low, scores }
    }

    #[inline(always)]
    pub fn middle(&self, quantile: impl Fn(usize) -> f64) -> f64 {
        self.around.iter().map(|&(level, share)| share * quantile(level)).sum()
    }

    /// Writes every expert's middle, least and greatest quantile.
    #[inline(always)]
    pub fn outline<S: Simd>(
        &self,
        simd: S,
        quantiles: &[Vector],
        outline: &mut [Padded<impl Storage>; 3],
    ) {
        let [(below, below_share), (above, above_share)] = self.around;
        for chunk in outline[0].chunks() {
            let middle = quantiles[below].get(simd, chunk) * below_share
                + quantiles[above].get(simd, chunk) * above_share;
            let (mut least, mut greatest) = (middle, middle);
            for values in quantiles {
                least = least.min(values.get(simd, chunk));
                greatest = greatest.max(values.get(simd, chunk));
            }
            for (values, lanes) in outline.iter_mut().zip([middle, least, greatest]) {
                values.set(chunk, lanes);
            }
        }
    }

    /// How far a quantile at `distance` from the middle moves when noise of this variance is added.
    #[inline(always)]
    pub fn widening(&self, level: usize, distance: f64, variance: f64) -> f64 {
        let score = self.scores[level];
        let moved = (distance * distance + score * score * variance).sqrt() - distance.abs();
        if moved.is_finite() { moved.copysign(score) } else { 0.0 }
    }
}
