//! Mixing Past Posteriors (3.7) for the schemes that need the past itself.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::experts::bayes;
use crate::experts::number::{Masses, Number, Plain, Wide, is_plain_rate};
use crate::experts::rule::{Feedback, Round, Rule, Scratch};
use crate::experts::schedule::Schedule;
use crate::simd::*;
use crate::snapshot::Count;
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Mixing {
    /// The share goes to older posteriors in proportion to age^-power. With `blocks` they are
    /// merged so that O(log t) remain.
    Decaying { rate: Schedule, power: f64, blocks: bool },
    /// The scheme comes from [`Scratch::scheme`].
    Given,
}

impl Mixing {
    pub(crate) fn is_valid(&self) -> bool {
        match self {
            Self::Decaying { rate, power, .. } => rate.is_valid() && *power >= 0.0,
            Self::Given => true,
        }
    }
}

/// The mean of `size` consecutive posteriors.
#[derive(Clone, Serialize, Deserialize)]
struct Block {
    mean: Masses,
    size: Count,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PastPosteriors {
    mixing: Mixing,
    rounds: Count,
    /// Oldest first. The last is always the latest posterior alone.
    past: Vec<Block>,
    /// The coming round's mixture. It is made on demand, so that a user's scheme is never asked
    /// about a round that is not played.
    #[serde(skip)]
    mixture: OnceLock<Masses>,
    /// The storage of a merged block, kept for the next that learning makes.
    #[serde(skip)]
    recycled: Option<Masses>,
}

impl PastPosteriors {
    pub fn new(mixing: Mixing, prior: &[f64]) -> Self {
        let past = vec![Block { mean: Masses::scaled(prior, 1.0), size: Count(1) }];
        Self { mixing, rounds: Count(0), past, mixture: OnceLock::new(), recycled: None }
    }

    /// The share of each block in the coming round.
    fn shares(&self, scratch: &Scratch) -> Result<Vec<f64>> {
        let round = self.rounds.plus(1);
        let mut shares = Vec::with_capacity(self.past.len());
        match &self.mixing {
            _ if self.past.len() == 1 => shares.push(1.0),
            Mixing::Decaying { rate, power, .. } => {
                rate.covers(round)?;
                let mut age = self.rounds.0 as f64;
                for block in &self.past[..self.past.len() - 1] {
                    let size = block.size.0 as f64;
                    shares.push(size / if *power == 1.0 { age } else { age.powf(*power) });
                    age -= size;
                }
                let share = rate.rate(round);
                let scale = share / shares.iter().sum::<f64>();
                shares.iter_mut().for_each(|part| *part *= scale);
                shares.push(1.0 - share);
            }
            Mixing::Given => {
                let scheme = scratch.scheme.as_ref();
                let scheme =
                    scheme.ok_or_else(|| Error::Invalid("the mixing scheme is missing".into()))?;
                shares = scheme(round).map_err(Error::Callback)?;
                let (given, total) = (shares.len(), shares.iter().sum::<f64>());
                ensure!(
                    given == self.past.len(),
                    "scheme({round}) must give {round} weights, not {given}"
                );
                ensure!(
                    shares.iter().all(|&share| share >= 0.0) && (total - 1.0).abs() < 1e-6,
                    "scheme({round}) must give weights that are not negative and sum to 1; they sum to {total}"
                );
            }
        }
        Ok(shares)
    }

    #[inline(always)]
    fn mixed<S: Simd>(
        &self,
        simd: S,
        storage: Option<Masses>,
        scratch: &mut Scratch,
    ) -> Result<Masses> {
        let mut mixture = storage.unwrap_or_else(|| Masses::zeros(scratch.spare.len()));
        mix(simd, &self.past, &self.shares(scratch)?, &mut scratch.parked[0], &mut mixture);
        Ok(mixture)
    }

    /// Where three blocks before the latest posterior share a size, merges the older two.
    #[inline(always)]
    fn merge_blocks<S: Simd>(&mut self, simd: S, scratch: &mut Scratch) {
        let mut end = self.past.len() - 1;
        while end >= 3 && self.past[end - 3].size.0 == self.past[end - 1].size.0 {
            let mut merged =
                self.recycled.take().unwrap_or_else(|| Masses::zeros(scratch.spare.len()));
            mix(
                simd,
                &self.past[end - 3..end - 1],
                &[0.5, 0.5],
                &mut scratch.parked[0],
                &mut merged,
            );
            let younger = self.past.remove(end - 2);
            self.past[end - 3] =
                Block { mean: merged, size: Count(younger.size.plus(younger.size.0)) };
            self.recycled = Some(younger.mean);
            end -= 2;
        }
    }
}

/// `mixture = sum(share * block)`.
#[simd]
fn mix<S: Simd>(simd: S, blocks: &[Block], shares: &[f64], sum: &mut Masses, mixture: &mut Masses) {
    #[inline(always)]
    fn mix_as<S: Simd, N: Number<S>>(
        simd: S,
        blocks: &[Block],
        shares: &[f64],
        sum: &mut Masses,
        mixture: &mut Masses,
    ) {
        for chunk in sum.chunks() {
            N::constant(simd, 0.0).stash(sum, chunk);
        }
        for (block, &share) in blocks.iter().zip(shares) {
            let share = N::constant(simd, share);
            for chunk in sum.chunks() {
                (N::unstash(simd, sum, chunk) + N::load(simd, &block.mean, chunk) * share)
                    .stash(sum, chunk);
            }
        }
        mixture.rewrite(
            simd,
            #[inline(always)]
            |_, chunk| N::unstash(simd, sum, chunk),
        );
    }
    // A plain store leaves the exponents alone, so the target must have none.
    let plain = mixture.is_plain() && blocks.iter().all(|block| block.mean.is_plain());
    if plain && shares.iter().copied().all(is_plain_rate) {
        mix_as::<S, Plain<S>>(simd, blocks, shares, sum, mixture);
    } else {
        mix_as::<S, Wide<S>>(simd, blocks, shares, sum, mixture);
    }
}

impl Rule for PastPosteriors {
    #[simd]
    fn weights<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        let mixture = match self.mixture.get() {
            Some(mixture) => mixture,
            None => {
                let mixture = self.mixed(simd, None, scratch)?;
                self.mixture.get_or_init(|| mixture)
            }
        };
        let anyone = bayes::play_masses(
            simd,
            mixture,
            round.forecasts.awake,
            &mut scratch.parked[0],
            weights,
        );
        Ok(anyone.then_some(0.0))
    }

    #[simd]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        _: &Round,
        feedback: &Feedback,
        scratch: &mut Scratch,
    ) -> Result<f64> {
        let mut posterior = match self.mixture.take() {
            Some(mixture) => mixture,
            None => {
                let storage = self.recycled.take();
                self.mixed(simd, storage, scratch)?
            }
        };
        let mix_loss =
            bayes::update(simd, &mut posterior, feedback.losses, &mut scratch.likelihoods);
        self.past.push(Block { mean: posterior, size: Count(1) });
        self.rounds.advance();
        if matches!(self.mixing, Mixing::Decaying { blocks: true, .. }) {
            self.merge_blocks(simd, scratch);
        }
        Ok(mix_loss)
    }

    fn add_expert(&mut self) {
        self.past.iter_mut().for_each(|block| block.mean.admit());
        (self.mixture, self.recycled) = (OnceLock::new(), None);
    }

    fn is_valid(&self, experts: usize) -> bool {
        self.mixing.is_valid()
            && !self.past.is_empty()
            && self.past.iter().all(|block| block.mean.is_valid(experts))
    }
}
