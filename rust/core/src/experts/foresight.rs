//! Likelihoods worked out ahead of their rounds.
//!
//! The exponentials are most of a round's work and do not depend on the weights. So each thread
//! works them out for a block of rounds, with no lanes idle at a row's end, and then learns it in turn.

use std::ops::Range;

use super::bayes::plain_likelihoods;
use super::number::PLAIN_LOSS;
use crate::relay::Relay;
use crate::simd::*;
use crate::threads::Progress;
use crate::{Matrix, Result};

/// The losses in one block: enough to outweigh a handover, and few enough to stay in cache.
pub(super) const BLOCK: usize = 1 << 15;
/// More threads than this would only wait.
const MOST_THREADS: usize = 4;
/// The losses in one step of [`prepare`], and how many steps ahead it asks for them.
const STRIDE: usize = 3 * WIDTH;
const AHEAD: usize = 16;

#[derive(Default)]
pub(super) struct Foresight {
    likelihoods: Vector,
    /// Room for what [`Rule::learn_calm`](super::rule::Rule::learn_calm) writes.
    ratios: Vec<f64>,
    sleepers: bool,
    extreme: bool,
}

impl Foresight {
    pub fn of(losses: &[f64], eta: f64) -> Self {
        let mut foresight = Self::default();
        foresight.refill(losses, eta);
        foresight
    }

    /// As [`plain_likelihoods`] gives them, running on past the last, unless a loss is extreme.
    pub fn likelihoods(&self) -> Option<&[f64]> {
        (!self.extreme).then(|| self.likelihoods.padded())
    }

    /// The same if also everyone is awake, and room for the ratios of so many rounds.
    pub fn calm(&mut self, rounds: usize) -> Option<(&[f64], &mut [f64])> {
        self.ratios.resize(rounds, 0.0);
        (!self.extreme && !self.sleepers).then(|| (self.likelihoods.padded(), &mut self.ratios[..]))
    }

    /// Writes the mix losses of the first rounds, from their ratios.
    pub fn write_mix_losses(&self, eta: f64, mix_losses: &mut [f64]) {
        mix_losses.copy_from_slice(&self.ratios[..mix_losses.len()]);
        dispatch!(simd => take_logarithms(simd, mix_losses));
        if eta != 1.0 {
            mix_losses.iter_mut().for_each(|loss| *loss /= eta);
        }
    }

    fn refill(&mut self, losses: &[f64], eta: f64) {
        if self.likelihoods.len() < losses.len() + WIDTH {
            self.likelihoods = Vector::zeros(losses.len() + WIDTH);
        }
        let target = self.likelihoods.padded_mut();
        [self.sleepers, self.extreme] = if eta == 1.0 {
            dispatch!(simd => prepare::<_, false>(simd, losses, eta, target))
        } else {
            dispatch!(simd => prepare::<_, true>(simd, losses, eta, target))
        };
        self.likelihoods[losses.len()..].fill(0.0);
    }
}

/// Says whether anyone sleeps, and whether any loss is extreme.
#[simd]
fn prepare<S: Simd, const SCALED: bool>(
    simd: S,
    losses: &[f64],
    eta: f64,
    likelihoods: &mut [f64],
) -> [bool; 2] {
    let (mut largest, mut sum) = (splat(simd, 0.0), splat(simd, 0.0));
    let (whole, rest) = losses.as_chunks::<STRIDE>();
    let (targets, last) = likelihoods[..losses.len()].as_chunks_mut::<STRIDE>();
    for (index, (group, target)) in whole.iter().zip(targets).enumerate() {
        prefetch(simd, whole.get(index + AHEAD).unwrap_or(group));
        let mut exponents = [sum; STRIDE / WIDTH];
        for (exponent, chunk) in exponents.iter_mut().zip(group.as_chunks::<WIDTH>().0) {
            *exponent = if SCALED { load(simd, chunk) * eta } else { load(simd, chunk) };
            largest = largest.max(exponent.abs());
        }
        sum += exponents[0] + exponents[1] + exponents[2];
        for (values, chunk) in
            decay_each(exponents).into_iter().zip(target.as_chunks_mut::<WIDTH>().0)
        {
            values.store_array(chunk);
        }
    }
    // A NaN shows in the sum. Then all is done again with care, as the last few are in any case.
    let calm = !sum.is_nan().any_true();
    let (losses, likelihoods) =
        if calm { (rest, last) } else { (losses, &mut likelihoods[..losses.len()]) };
    let (mut asleep, mut extreme) = (Mask::splat(simd, false), largest.simd_gt(PLAIN_LOSS));
    for (chunk, target) in likelihoods.chunks_mut(WIDTH).enumerate() {
        let losses = load_or(simd, losses, losses.len(), chunk, 0.0) * eta;
        asleep |= losses.is_nan();
        target.copy_from_slice(&plain_likelihoods(losses, &mut extreme).to_array()[..target.len()]);
    }
    [asleep.any_true(), extreme.any_true()]
}

/// Gives `learn` each block of rounds with its likelihoods. It returns the place for the mix
/// losses of those that it learned as calm. A stop comes between blocks.
pub(super) fn in_blocks<'a>(
    losses: Matrix,
    eta: f64,
    progress: &Progress,
    mut learn: impl FnMut(Range<usize>, &mut Foresight) -> Result<&'a mut [f64]> + Send,
) -> Result<()> {
    let size = BLOCK.div_ceil(losses.columns());
    let rounds = |block: usize| block * size..losses.rows().min((block + 1) * size);
    Relay::default().run_then(
        rayon::current_num_threads().min(MOST_THREADS),
        losses.rows().div_ceil(size),
        |known: &mut Foresight, block| {
            let values = losses.onward(block * size);
            known.refill(&values[..rounds(block).len() * losses.columns()], eta);
            Ok(())
        },
        |known, block| {
            let calm = learn(rounds(block), known)?;
            progress.advance(rounds(block).len()).map(|()| calm)
        },
        |known, calm| known.write_mix_losses(eta, calm),
    )
}
