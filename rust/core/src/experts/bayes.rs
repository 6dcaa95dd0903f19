//! The step that every algorithm of the thesis shares (Algorithm 7).
//!
//! With weights w and awake set W: play w / sum_W w, suffer the mix loss
//! l = -ln(sum_W w e^(-loss) / sum_W w), and multiply each awake weight by e^(l - loss).

use super::number::{ABSENT, Masses, Number, PLAIN_LOSS, Plain, Wide};
use crate::simd::*;

/// One round's losses, each multiplied by `eta`. NaN means asleep.
#[derive(Clone, Copy)]
pub(crate) struct Losses<'a> {
    /// May run on past `len`.
    pub values: &'a [f64],
    pub len: usize,
    pub eta: f64,
    /// Their [`plain_likelihoods`], if they are known already and no loss is extreme.
    pub likelihoods: Option<&'a [f64]>,
}

impl<'a> Losses<'a> {
    #[inline(always)]
    pub fn of(values: &'a Vector, eta: f64) -> Self {
        Self { values: values.padded(), len: values.len(), eta, likelihoods: None }
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, chunk: usize) -> Lanes<S> {
        load_or(simd, self.values, self.len, chunk, f64::NAN) * self.eta
    }

    #[inline(always)]
    fn any_extreme<S: Simd>(&self, simd: S) -> bool {
        let mut extreme = Mask::splat(simd, false);
        for chunk in 0..self.len.div_ceil(WIDTH) {
            extreme |= self.get(simd, chunk).abs().simd_gt(PLAIN_LOSS);
        }
        extreme.any_true()
    }
}

/// e^-loss, or [`ABSENT`] for sleepers. Marks the losses for which plain arithmetic will not do.
#[inline(always)]
pub(crate) fn plain_likelihoods<S: Simd>(losses: Lanes<S>, extreme: &mut Mask<S>) -> Lanes<S> {
    *extreme |= losses.abs().simd_gt(PLAIN_LOSS);
    losses.is_nan().select(splat(losses.simd, ABSENT), decay_each([losses])[0])
}

/// What a round says about the experts.
pub(crate) struct Evidence<N> {
    /// NaN if nobody with weight was awake, and -inf if some loss was -inf.
    pub mix_loss: f64,
    /// False when the mix loss is not finite, so that the weights stay as they are.
    informative: bool,
    scale: N,
}

impl<N> Evidence<N> {
    /// The factors e^(mix loss - loss), and 1 for sleepers.
    #[inline(always)]
    pub fn ratios<S: Simd>(&self, simd: S, likelihoods: &Masses, chunk: usize) -> N
    where
        N: Number<S>,
    {
        let likelihood = N::unstash(simd, likelihoods, chunk);
        let awake = likelihood.mantissa().simd_ge(0.0) & Mask::splat(simd, self.informative);
        N::select(awake, likelihood * self.scale, N::constant(simd, 1.0))
    }
}

/// Weighs the losses, filling `likelihoods` for [`Evidence::ratios`].
///
/// Returns `None` if plain arithmetic will not do for these losses; wide arithmetic always does.
#[inline(always)]
pub(crate) fn weigh<S: Simd, N: Number<S>>(
    simd: S,
    weights: impl Fn(usize) -> N,
    losses: Losses,
    likelihoods: &mut Masses,
) -> Option<Evidence<N>> {
    let (zero, one) = (N::constant(simd, 0.0), N::constant(simd, 1.0));
    let uninformative = |mix_loss| Some(Evidence { mix_loss, informative: false, scale: one });

    // Taking out the best loss that matters keeps a huge common part from swamping the weights.
    let mut shift = 0.0;
    let shifted = N::IS_WIDE && losses.likelihoods.is_none() && losses.any_extreme(simd);
    if shifted {
        let mut least = splat(simd, f64::INFINITY);
        for chunk in likelihoods.chunks() {
            let loss = losses.get(simd, chunk);
            let matters = weights(chunk).mantissa().simd_gt(0.0) | loss.simd_eq(f64::NEG_INFINITY);
            least = (matters & loss.simd_lt(least)).select(loss, least);
        }
        match least.reduce_min() {
            f64::NEG_INFINITY => return uninformative(f64::NEG_INFINITY),
            f64::INFINITY => {}
            least => shift = least,
        }
    }

    let (mut awake_mass, mut evidence) = (zero, zero);
    let mut extreme = Mask::splat(simd, false);
    for chunk in likelihoods.chunks() {
        let likelihood = if shifted {
            let loss = losses.get(simd, chunk);
            let finite =
                N::select(loss.simd_lt(f64::INFINITY), N::exp(splat(simd, shift) - loss), zero);
            N::select(loss.is_nan(), N::moderate(splat(simd, ABSENT)), finite)
        } else if let Some(known) = losses.likelihoods {
            N::moderate(load_or(simd, known, losses.len, chunk, ABSENT))
        } else {
            N::moderate(plain_likelihoods(losses.get(simd, chunk), &mut extreme))
        };
        likelihood.stash(likelihoods, chunk);
        let weight = N::select(likelihood.mantissa().simd_lt(0.0), zero, weights(chunk));
        awake_mass = awake_mass + weight;
        evidence = weight.mul_add(likelihood, evidence);
    }
    if extreme.any_true() {
        return None;
    }
    let (awake_mass, evidence) = (awake_mass.total(), evidence.total());
    if evidence.mantissa()[0] > 0.0 {
        let scale = awake_mass / evidence;
        Some(Evidence { mix_loss: shift + scale.ln(), informative: true, scale })
    } else {
        uninformative(if awake_mass.mantissa()[0] > 0.0 { f64::INFINITY } else { f64::NAN })
    }
}

/// Writes `awake * weights`, normalised, and says whether anyone with weight is awake.
#[inline(always)]
pub(crate) fn play<S: Simd, N: Number<S>>(
    simd: S,
    weights: impl Fn(usize) -> N,
    awake: &Vector,
    parked: &mut Masses,
    played: &mut Vector,
) -> bool {
    let mut total = N::constant(simd, 0.0);
    for chunk in awake.chunks() {
        let weight = weights(chunk) * N::of(awake.get(simd, chunk));
        weight.stash(parked, chunk);
        total = total + weight;
    }
    let total = total.total();
    let anyone = total.mantissa()[0] > 0.0;
    if anyone {
        let inverse = N::constant(simd, 1.0) / total;
        for chunk in awake.chunks() {
            played.set(chunk, (N::unstash(simd, parked, chunk) * inverse).value());
        }
    }
    anyone
}

/// [`play`] for stored weights.
#[simd]
pub(crate) fn play_masses<S: Simd>(
    simd: S,
    weights: &Masses,
    awake: &Vector,
    parked: &mut Masses,
    played: &mut Vector,
) -> bool {
    if weights.is_plain() {
        play(
            simd,
            #[inline(always)]
            |chunk| Plain::load(simd, weights, chunk),
            awake,
            parked,
            played,
        )
    } else {
        play(
            simd,
            #[inline(always)]
            |chunk| Wide::load(simd, weights, chunk),
            awake,
            parked,
            played,
        )
    }
}

/// The whole step on stored weights: turns them into the posterior, and returns the mix loss.
#[simd]
pub(crate) fn update<S: Simd>(
    simd: S,
    weights: &mut Masses,
    losses: Losses,
    likelihoods: &mut Masses,
) -> f64 {
    #[inline(always)]
    fn attempt<S: Simd, N: Number<S>>(
        simd: S,
        weights: &mut Masses,
        losses: Losses,
        likelihoods: &mut Masses,
    ) -> Option<f64> {
        let evidence = weigh(
            simd,
            #[inline(always)]
            |chunk| N::load(simd, weights, chunk),
            losses,
            likelihoods,
        )?;
        weights.rewrite(
            simd,
            #[inline(always)]
            |weights, chunk| {
                N::load(simd, weights, chunk) * evidence.ratios(simd, likelihoods, chunk)
            },
        );
        Some(evidence.mix_loss)
    }
    if weights.is_plain()
        && let Some(mix_loss) = attempt::<S, Plain<S>>(simd, weights, losses, likelihoods)
    {
        return mix_loss;
    }
    attempt::<S, Wide<S>>(simd, weights, losses, likelihoods).unwrap_or(f64::NAN)
}
