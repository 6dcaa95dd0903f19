//! Algorithm 10 on 0/1 outcomes, a block of rounds at a time.
//!
//! The likelihoods are known in advance, so they bound how far a round can move a number. Exponents
//! then need attention only every few rounds, and a round costs little more than in plain doubles.
//! Scaling by powers of two is exact, so results do not depend on where a block ends.

use rayon::prelude::*;

use super::{MIXTURE_COPIES, Multitask, MultitaskMixture};
use crate::experts::number::{Masses, Number, Wide};
use crate::simd::*;

// All in doublings.
/// How far a mantissa may stray from 1 before it is normalised again.
const DRIFT: f64 = 160.0;
/// Past this exponent, one of an included mass and 1 - sigma is lost in rounding beside the other.
const FAR: f64 = DRIFT + 112.0;
/// A weight whose exponent is this far below the highest is lost in rounding, whatever the
/// mantissas. It is raised to that level, because subnormal numbers are slow on Intel.
const NEGLIGIBLE: f64 = 5.0 * DRIFT + 130.0;
/// Centres the weights in the range of doubles.
const LIFT: f64 = 560.0;

/// Experts who each forecast a fixed rate.
pub(crate) struct Bernoulli {
    rates: Vector,
    /// By outcome.
    likelihoods: [Vector; 2],
    /// The rounds in which no mantissa can stray by more than [`DRIFT`].
    safe_rounds: u8,
}

impl Bernoulli {
    /// `None` if a single round could move a weight too far.
    pub fn new(rates: &[f64], likelihoods: [&[f64]; 2]) -> Option<Self> {
        let least = likelihoods.concat().into_iter().fold(0.5, f64::min);
        let safe_rounds = (DRIFT / -least.log2()) as u8;
        let (rates, likelihoods) = (rates.into(), likelihoods.map(Vector::from));
        (safe_rounds > 0).then_some(Self { rates, likelihoods, safe_rounds })
    }
}

/// Rounds to play. An outcome is 0, 1, or NaN if it is only to be predicted.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub experts: &'a Bernoulli,
    pub outcomes: &'a [f64],
    pub tasks: Option<&'a [u32]>,
    /// Whether this is a thread of the pool.
    pub in_pool: bool,
}

/// One copy's prediction, and the likelihood that it gave the outcome.
#[derive(Clone, Copy)]
struct Verdict {
    rate: f64,
    likelihood: f64,
}

/// What the weighing of a round leaves for its update, for one chunk.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Parked {
    /// The mantissa of the mass that the other tasks give each expert.
    elsewhere: [f64; WIDTH],
    /// Two to the included mass's exponent, held within [`FAR`].
    unit: [f64; WIDTH],
}

impl Multitask {
    pub fn estimate_rates(&mut self, block: Block, predictions: &mut [f64]) {
        let verdicts = dispatch!(simd => self.judge(simd, block));
        predictions.iter_mut().zip(verdicts).for_each(|(rate, verdict)| *rate = verdict.rate);
    }

    #[simd]
    fn judge<S: Simd>(&mut self, simd: S, block: Block) -> Vec<Verdict> {
        let task_of = |round: usize| block.tasks.map_or(0, |tasks| tasks[round] as usize);
        self.admit_tasks((0..block.outcomes.len()).map(task_of).max().unwrap_or(0));
        let mut parked = vec![Parked::default(); self.overall.chunks().len()];
        let mut verdicts = Vec::with_capacity(block.outcomes.len());
        // For each task and last for all, the safe rounds left. `None` while it is as stored.
        let mut left = vec![None; self.included.len() + 1];
        for (round, &outcome) in block.outcomes.iter().enumerate() {
            let (task, all) = (task_of(round), self.included.len());
            for (masses, index) in [(&mut self.included[task], task), (&mut self.overall, all)] {
                let left = left[index].get_or_insert(0);
                if *left == 0 {
                    masses.normalise(simd);
                    *left = block.experts.safe_rounds;
                }
                *left -= 1;
            }
            let masses = [&mut self.overall, &mut self.included[task]];
            verdicts.push(match 1.0 - self.inclusion.rate(task) {
                0.0 => step::<S, true>(simd, masses, 0.0, block.experts, outcome, &mut parked),
                excluded => {
                    step::<S, false>(simd, masses, excluded, block.experts, outcome, &mut parked)
                }
            });
        }
        for (masses, left) in self.included.iter_mut().chain([&mut self.overall]).zip(left) {
            if left.is_some() {
                masses.tidy(simd);
            }
        }
        verdicts
    }
}

/// One round, which changes only mantissas. `POOLED` is for sigma = 1, where the weights are the
/// overall masses.
#[inline(always)]
fn step<S: Simd, const POOLED: bool>(
    simd: S,
    [overall, included]: [&mut Masses; 2],
    excluded: f64,
    experts: &Bernoulli,
    outcome: f64,
    parked: &mut [Parked],
) -> Verdict {
    let (chunks, zero) = (parked.len(), splat(simd, 0.0));
    let ((overall, overall_exponents), (included, included_exponents)) =
        (overall.parts(chunks), included.parts(chunks));
    let [rates, likelihoods] = [&experts.rates, &experts.likelihoods[usize::from(outcome == 1.0)]];
    let rates = &rates.padded().as_chunks().0[..chunks];
    let likelihoods = &likelihoods.padded().as_chunks().0[..chunks];

    // A weight is overall * included / (included + excluded), or about overall * min(included, 1).
    let mut highest = splat(simd, f64::NEG_INFINITY);
    for chunk in 0..chunks {
        let mut exponent = load(simd, &overall_exponents[chunk]);
        if !POOLED {
            exponent += load(simd, &included_exponents[chunk]).min(0.0);
        }
        highest = highest.max(exponent);
    }
    let lift = LIFT - highest.reduce_max();

    let (mut mass, mut rate, mut evidence) = (zero, zero, zero);
    for chunk in 0..chunks {
        let (mut elsewhere, mut own) = (load(simd, &overall[chunk]), splat(simd, 1.0));
        let mut exponent = load(simd, &overall_exponents[chunk]) + lift;
        if !POOLED {
            own = load(simd, &included[chunk]);
            let own_exponent = load(simd, &included_exponents[chunk]).min(FAR);
            let unit = normal_power_of_two(own_exponent.max(-FAR));
            elsewhere /= own.mul_add(unit, excluded);
            unit.store_array(&mut parked[chunk].unit);
            elsewhere.store_array(&mut parked[chunk].elsewhere);
            exponent += own_exponent;
        }
        let weight = elsewhere * (own * normal_power_of_two(exponent.max(LIFT - NEGLIGIBLE)));
        mass += weight;
        rate = weight.mul_add(load(simd, &rates[chunk]), rate);
        evidence = weight.mul_add(load(simd, &likelihoods[chunk]), evidence);
    }
    let (mass, evidence) = (mass.reduce_sum(), evidence.reduce_sum());

    if evidence > 0.0 && !outcome.is_nan() {
        let scale = mass / evidence;
        for chunk in 0..chunks {
            let ratio = load(simd, &likelihoods[chunk]) * scale;
            let own = load(simd, &included[chunk]) * ratio;
            own.store_array(&mut included[chunk]);
            let Parked { elsewhere, unit } = &parked[chunk];
            let new = match POOLED {
                true => load(simd, &overall[chunk]) * ratio,
                false => load(simd, elsewhere) * own.mul_add(load(simd, unit), excluded),
            };
            new.store_array(&mut overall[chunk]);
        }
    }
    Verdict { rate: rate.reduce_sum() / mass, likelihood: evidence / mass }
}

impl MultitaskMixture {
    /// The copies do not depend on each other. So each plays the whole block, with its tasks in
    /// cache and on a thread of its own, and they are mixed afterwards.
    pub fn estimate_rates(&mut self, block: Block, predictions: &mut [f64]) {
        let judge = |copy: &mut Multitask| dispatch!(simd => copy.judge(simd, block));
        let verdicts: Vec<_> = match block.in_pool {
            true => self.copies.par_iter_mut().map(judge).collect(),
            false => self.copies.iter_mut().map(judge).collect(),
        };
        dispatch!(simd => self.mix(simd, &verdicts, block.outcomes, predictions));
    }

    #[simd]
    fn mix<S: Simd>(
        &mut self,
        simd: S,
        verdicts: &[Vec<Verdict>],
        outcomes: &[f64],
        predictions: &mut [f64],
    ) {
        let mut trust = Wide::load(simd, &self.trust, 0);
        for (round, (prediction, outcome)) in predictions.iter_mut().zip(outcomes).enumerate() {
            let (mut rates, mut likelihoods) = ([0.0; MIXTURE_COPIES], [0.0; MIXTURE_COPIES]);
            for copy in 0..MIXTURE_COPIES {
                Verdict { rate: rates[copy], likelihood: likelihoods[copy] } =
                    verdicts[copy][round];
            }
            // The trust sums to 1, so a share that is raised to this does not count.
            let (shares, likelihoods) = (trust.value().max(1e-150), load(simd, &likelihoods));
            let total = shares.reduce_sum();
            *prediction = (shares * load(simd, &rates)).reduce_sum() / total;
            if !outcome.is_nan() {
                let scale = total / (shares * likelihoods).reduce_sum();
                trust = (trust * Wide::moderate(likelihoods * scale)).normalised();
            }
        }
        self.trust.rewrite(
            simd,
            #[inline(always)]
            |_, _| trust,
        );
    }
}
