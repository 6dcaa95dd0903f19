//! Likelihoods worked out ahead of their rounds.
//!
//! The exponentials are most of a round's work and do not depend on the weights. So each thread
//! works them out for a block of rounds, with no lanes idle at a row's end, and then waits its turn
//! to learn that block. Moving the weights between cores costs far less than moving likelihoods.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::bayes::plain_likelihoods;
use super::number::PLAIN_LOSS;
use crate::simd::*;
use crate::threads::Progress;
use crate::{Error, Matrix, Result};

/// The losses in one block: enough to outweigh a handover, and few enough to stay in cache.
pub(super) const BLOCK: usize = 1 << 15;
/// More threads than this would only wait.
const MOST_THREADS: usize = 4;
/// How long a thread spins for its turn, which usually comes sooner than a sleeping thread wakes.
/// After that it takes over the block that is due, whose own thread may have lost its core.
const PATIENCE: Duration = Duration::from_micros(200);
/// The losses in one step of [`prepare`], and how many steps ahead it asks for them.
const STRIDE: usize = 4 * WIDTH;
const AHEAD: usize = 12;

#[derive(Default)]
pub(super) struct Foresight {
    likelihoods: Vector,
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

    /// The same, if also everyone is awake.
    pub fn calm_likelihoods(&self) -> Option<&[f64]> {
        self.likelihoods().filter(|_| !self.sleepers)
    }

    fn refill(&mut self, losses: &[f64], eta: f64) {
        if self.likelihoods.len() < losses.len() + WIDTH {
            self.likelihoods = Vector::zeros(losses.len() + WIDTH);
        }
        let target = self.likelihoods.padded_mut();
        [self.sleepers, self.extreme] = dispatch!(simd => prepare(simd, losses, eta, target));
        self.likelihoods[losses.len()..].fill(0.0);
    }
}

/// Says whether anyone sleeps, and whether any loss is extreme.
#[simd]
fn prepare<S: Simd>(simd: S, losses: &[f64], eta: f64, likelihoods: &mut [f64]) -> [bool; 2] {
    let (mut largest, mut sum) = (splat(simd, 0.0), splat(simd, 0.0));
    let (whole, rest) = losses.as_chunks::<STRIDE>();
    let (targets, last) = likelihoods[..losses.len()].as_chunks_mut::<STRIDE>();
    for (index, (group, target)) in whole.iter().zip(targets).enumerate() {
        prefetch(simd, whole.get(index + AHEAD).unwrap_or(group));
        let mut exponents = [sum; STRIDE / WIDTH];
        for (exponent, chunk) in exponents.iter_mut().zip(group.as_chunks::<WIDTH>().0) {
            *exponent = Lanes::load_array_ref(simd, chunk) * -eta;
            largest = largest.max(exponent.abs());
        }
        sum += (exponents[0] + exponents[1]) + (exponents[2] + exponents[3]);
        for (values, chunk) in
            exp_each(exponents).into_iter().zip(target.as_chunks_mut::<WIDTH>().0)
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

/// Gives `learn` each block of rounds with its likelihoods. A stop comes between blocks.
pub(super) fn in_blocks(
    losses: Matrix,
    eta: f64,
    progress: &Progress,
    learn: impl FnMut(Range<usize>, &Foresight) -> Result<()> + Send,
) -> Result<()> {
    const OVER: usize = usize::MAX;
    let size = BLOCK.div_ceil(losses.columns());
    let block = |start: usize| start..losses.rows().min(start + size);
    let values = |start: usize| &losses.onward(start)[..block(start).len() * losses.columns()];
    // The first round that no thread has taken, and the first that has not been learned.
    let (untaken, turn, learn) = (AtomicUsize::new(0), AtomicUsize::new(0), Mutex::new(learn));
    let learn_if_due = |start: usize, known: &Foresight| {
        let mut learn =
            learn.lock().map_err(|_| Error::Invalid("a worker thread failed".into()))?;
        if turn.load(SeqCst) != start {
            return Ok(());
        }
        let outcome =
            learn(block(start), known).and_then(|()| progress.advance(block(start).len()));
        turn.store(if outcome.is_ok() { start + size } else { OVER }, SeqCst);
        outcome
    };
    (0..rayon::current_num_threads().min(MOST_THREADS)).into_par_iter().try_for_each(|_| {
        let (mut own, mut other) = (Foresight::default(), Foresight::default());
        loop {
            let start = untaken.fetch_add(size, SeqCst);
            if start >= losses.rows() || turn.load(SeqCst) == OVER {
                return Ok(());
            }
            own.refill(values(start), eta);
            let since = Instant::now();
            while let due = turn.load(SeqCst)
                && due < start
            {
                if since.elapsed() < PATIENCE {
                    std::hint::spin_loop();
                } else {
                    other.refill(values(due), eta);
                    learn_if_due(due, &other)?;
                }
            }
            learn_if_due(start, &own)?;
        }
    })
}
