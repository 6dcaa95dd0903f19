//! Sparse multitask learning (Algorithm 10), and a mixture of it over inclusion rates.
//!
//! The thesis's f is stored times 1 - sigma, and its pi times the product of 1 - sigma over tasks.
//! Then an unseen task contributes the factor 1, so tasks can be created on first sight.

mod bernoulli;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::experts::bayes::{self, Losses};
use crate::experts::number::{Extent, Masses, Number, Plain, Wide};
use crate::experts::rule::{Feedback, Round, Rule, Scratch};
use crate::experts::schedule::summable_rate;
use crate::simd::*;
pub(crate) use bernoulli::{Bernoulli, Block};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Inclusion {
    Fixed(f64),
    /// Falls with each new task, for when their number has no bound.
    Unbounded,
}

impl Inclusion {
    #[inline(always)]
    fn rate(self, task: usize) -> f64 {
        match self {
            Self::Fixed(sigma) => sigma,
            Self::Unbounded => summable_rate(task as u64 + 1),
        }
    }

    pub(crate) fn is_valid(self) -> bool {
        self.rate(0) > 0.0 && self.rate(0) <= 1.0
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Multitask {
    inclusion: Inclusion,
    /// For each expert, the mass of all its specialists; it starts at 1 under a uniform prior.
    overall: Masses,
    /// For each task and expert, sigma times the ratios gathered on that task.
    included: Vec<Masses>,
}

impl Multitask {
    pub fn new(inclusion: Inclusion, prior: &[f64]) -> Self {
        Self { inclusion, overall: Masses::scaled(prior, prior.len() as f64), included: Vec::new() }
    }

    /// The mass that the other tasks give each expert. With sigma = 1 an expert can lose all its
    /// mass, which must come out as 0 and not 0/0.
    #[inline(always)]
    fn mass_elsewhere<S: Simd, N: Number<S>>(
        &self,
        simd: S,
        included: N,
        excluded: N,
        chunk: usize,
    ) -> N {
        let own = included + excluded;
        N::load(simd, &self.overall, chunk)
            / N::select(own.mantissa().simd_gt(0.0), own, N::constant(simd, 1.0))
    }

    #[inline(always)]
    fn play<S: Simd, N: Number<S>>(
        &self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> bool {
        let included = &self.included[round.task];
        let excluded = N::constant(simd, 1.0 - self.inclusion.rate(round.task));
        bayes::play(
            simd,
            #[inline(always)]
            |chunk| {
                let included = N::load(simd, included, chunk);
                self.mass_elsewhere(simd, included, excluded, chunk) * included
            },
            round.forecasts.awake,
            &mut scratch.parked[0],
            weights,
        )
    }

    #[inline(always)]
    fn step<S: Simd, N: Number<S>>(
        &mut self,
        simd: S,
        task: usize,
        losses: Losses,
        scratch: &mut Scratch,
    ) -> Option<f64> {
        let Scratch { likelihoods, parked: [others, own], .. } = scratch;
        let excluded = N::constant(simd, 1.0 - self.inclusion.rate(task));
        for chunk in others.chunks() {
            let included = N::load(simd, &self.included[task], chunk);
            included.stash(own, chunk);
            self.mass_elsewhere(simd, included, excluded, chunk).stash(others, chunk);
        }
        let evidence = bayes::weigh(
            simd,
            #[inline(always)]
            |chunk| N::unstash(simd, others, chunk) * N::unstash(simd, own, chunk),
            losses,
            likelihoods,
        )?;
        let (mut included_extent, mut overall_extent) = (Extent::new(simd), Extent::new(simd));
        let target = &mut self.included[task];
        for chunk in others.chunks() {
            let included = N::unstash(simd, own, chunk) * evidence.ratios(simd, likelihoods, chunk);
            included.store(target, chunk, &mut included_extent);
            (N::unstash(simd, others, chunk) * (included + excluded)).store(
                &mut self.overall,
                chunk,
                &mut overall_extent,
            );
        }
        target.note_range(included_extent);
        self.overall.note_range(overall_extent);
        Some(evidence.mix_loss)
    }

    /// Creates the tasks up to `last`.
    #[inline(always)]
    fn admit_tasks(&mut self, last: usize) {
        while self.included.len() <= last {
            let sigma = self.inclusion.rate(self.included.len());
            self.included.push(Masses::new(Vector::filled(self.overall.len(), sigma)));
        }
    }

    fn is_plain(&self, task: usize) -> bool {
        self.overall.is_plain() && self.included[task].is_plain()
    }
}

impl Rule for Multitask {
    #[simd]
    fn weights<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        let anyone = if round.task >= self.included.len() {
            bayes::play_masses(
                simd,
                &self.overall,
                round.forecasts.awake,
                &mut scratch.parked[0],
                weights,
            )
        } else if self.is_plain(round.task) {
            self.play::<S, Plain<S>>(simd, round, scratch, weights)
        } else {
            self.play::<S, Wide<S>>(simd, round, scratch, weights)
        };
        Ok(anyone.then_some(0.0))
    }

    #[simd]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        scratch: &mut Scratch,
    ) -> Result<f64> {
        self.admit_tasks(round.task);
        if self.is_plain(round.task)
            && let Some(mix_loss) =
                self.step::<S, Plain<S>>(simd, round.task, feedback.losses, scratch)
        {
            return Ok(mix_loss);
        }
        Ok(self.step::<S, Wide<S>>(simd, round.task, feedback.losses, scratch).unwrap_or(f64::NAN))
    }

    fn add_expert(&mut self) {
        self.overall.push(1.0);
        for (task, included) in self.included.iter_mut().enumerate() {
            included.push(self.inclusion.rate(task));
        }
    }

    fn is_valid(&self, experts: usize) -> bool {
        self.inclusion.is_valid()
            && self.overall.is_valid(experts)
            && self.included.iter().all(|task| task.is_valid(experts))
    }
}

/// The inclusion rates that [`MultitaskMixture`] tries: 1, 1/2, 1/4, ...
pub const MIXTURE_COPIES: usize = WIDTH;

/// The Aggregating Algorithm over copies of Algorithm 10, each judged by its mix loss.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MultitaskMixture {
    copies: [Multitask; MIXTURE_COPIES],
    trust: Masses,
    #[serde(skip)]
    per_copy: PerCopy,
}

#[derive(Clone)]
struct PerCopy {
    values: Vector,
    trust: Vector,
    parked: Masses,
    weights: [Vector; MIXTURE_COPIES],
}

impl Default for PerCopy {
    fn default() -> Self {
        let values = Vector::zeros(MIXTURE_COPIES);
        Self {
            trust: values.clone(),
            values,
            parked: Masses::zeros(MIXTURE_COPIES),
            weights: Default::default(),
        }
    }
}

impl MultitaskMixture {
    pub fn new(prior: &[f64]) -> Self {
        Self {
            copies: std::array::from_fn(|copy| {
                Multitask::new(Inclusion::Fixed(0.5f64.powi(copy as i32)), prior)
            }),
            trust: Masses::new(Vector::filled(MIXTURE_COPIES, 1.0 / MIXTURE_COPIES as f64)),
            per_copy: PerCopy::default(),
        }
    }

    /// Many tasks do not fit in cache, and misses that overlap cost little more than one.
    #[inline(always)]
    fn prefetch<S: Simd>(&self, simd: S, task: usize) {
        for included in self.copies.iter().filter_map(|copy| copy.included.get(task)) {
            included.prefetch(simd);
        }
    }
}

impl Rule for MultitaskMixture {
    #[simd]
    fn weights<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        self.prefetch(simd, round.task);
        let mut per_copy = scratch.learning.take::<PerCopy>();
        let PerCopy { values: awake, trust, parked, weights: of_copies } = &mut *per_copy;
        for (index, (copy, own)) in self.copies.iter().zip(of_copies.iter_mut()).enumerate() {
            own.fit(weights.len());
            awake[index] = f64::from(copy.weights(simd, round, scratch, own)?.is_some());
        }
        let anyone = bayes::play_masses(simd, &self.trust, awake, parked, trust);
        if anyone {
            weights.combine(simd, of_copies, trust);
        }
        scratch.learning.put_back(per_copy);
        Ok(anyone.then_some(0.0))
    }

    #[simd]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        round: &Round,
        feedback: &Feedback,
        scratch: &mut Scratch,
    ) -> Result<f64> {
        self.prefetch(simd, round.task);
        let PerCopy { values: mix_losses, parked, .. } = &mut self.per_copy;
        for (index, copy) in self.copies.iter_mut().enumerate() {
            mix_losses[index] = copy.learn(simd, round, feedback, scratch)?;
        }
        Ok(bayes::update(simd, &mut self.trust, Losses::of(mix_losses, 1.0), parked))
    }

    fn add_expert(&mut self) {
        self.copies.iter_mut().for_each(Multitask::add_expert);
    }

    fn is_valid(&self, experts: usize) -> bool {
        self.trust.is_valid(MIXTURE_COPIES) && self.copies.iter().all(|copy| copy.is_valid(experts))
    }
}
