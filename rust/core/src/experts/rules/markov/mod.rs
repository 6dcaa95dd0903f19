//! The rules that keep one active vector and one in reserve: the Aggregating Algorithm, Fixed
//! Share, three schemes of Mixing Past Posteriors, and Algorithm 9.
//!
//! After the shared step turns the active weights into the posterior h, mass flows between h and
//! the reserve z. The rules differ only in that [`Flow`].

mod calm;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::experts::bayes::{self, Losses};
use crate::experts::number::{Extent, Masses, Number, Plain, Wide, is_plain_rate};
use crate::experts::rule::{Feedback, Round, Rule, Scratch};
use crate::experts::schedule::{Schedule, is_probability, summable_rate};
use crate::simd::*;
use crate::snapshot::Count;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Chain {
    /// (3.1) and Algorithm 7: nothing flows.
    Bayes,
    /// (3.6). With `to_others` the rate is alpha, the chance of moving to a different expert.
    FixedShare { rate: Schedule, to_others: bool },
    /// The reserve is the mean of all past posteriors.
    UniformPast { rate: Schedule },
    /// The reserve forgets at rate `theta`; at 0 it stays the start vector.
    GeometricPast { rate: Schedule, theta: f64 },
    /// Algorithm 9.
    Circadian { awake: f64, to_sleep: f64, to_wake: f64 },
    /// Algorithm 9 with the tuning-free rates of section 3.3.3.
    VaryingCircadian,
}

/// active = keep h + recall z, and reserve = store h + retain z.
#[derive(Clone, Copy)]
struct Flow {
    keep: f64,
    recall: f64,
    store: f64,
    retain: f64,
}

impl Flow {
    #[inline(always)]
    fn mixing(share: f64, theta: f64) -> Self {
        Self { keep: 1.0 - share, recall: share, store: theta, retain: 1.0 - theta }
    }

    #[inline(always)]
    fn is_plain(self) -> bool {
        is_plain_rate(self.recall) && is_plain_rate(self.store)
    }

    #[inline(always)]
    fn moves_reserve(self) -> bool {
        self.store != 0.0 || self.retain != 1.0
    }

    /// The new active weights and the new reserve.
    #[inline(always)]
    fn apply<S: Simd, N: Number<S>>(self, simd: S, posterior: N, reserved: N) -> (N, N) {
        (
            posterior
                .mul_add(N::constant(simd, self.keep), reserved * N::constant(simd, self.recall)),
            posterior
                .mul_add(N::constant(simd, self.store), reserved * N::constant(simd, self.retain)),
        )
    }
}

impl Chain {
    #[inline(always)]
    fn flow_into(&self, round: u64, experts: usize) -> Flow {
        match self {
            Self::Bayes => Flow::mixing(0.0, 0.0),
            Self::FixedShare { rate, to_others: true } => {
                let share = rate.rate(round) * experts as f64 / (experts - 1).max(1) as f64;
                Flow::mixing(share.min(1.0), 0.0)
            }
            Self::FixedShare { rate, .. } => Flow::mixing(rate.rate(round), 0.0),
            Self::UniformPast { rate } => Flow::mixing(rate.rate(round), 1.0 / round as f64),
            Self::GeometricPast { rate, theta } => Flow::mixing(rate.rate(round), *theta),
            &Self::Circadian { to_sleep, to_wake, .. } => Flow {
                keep: 1.0 - to_sleep,
                recall: to_wake,
                store: to_sleep,
                retain: 1.0 - to_wake,
            },
            Self::VaryingCircadian => {
                let flip = summable_rate(round);
                Flow::mixing(flip, flip)
            }
        }
    }

    #[inline(always)]
    fn schedule(&self) -> Option<&Schedule> {
        match self {
            Self::FixedShare { rate, .. }
            | Self::UniformPast { rate }
            | Self::GeometricPast { rate, .. } => Some(rate),
            _ => None,
        }
    }

    /// Whether it is Fixed Share with one rate for all rounds.
    fn is_steady(&self) -> bool {
        matches!(self, Self::FixedShare { rate: Schedule::Constant(_), .. })
    }

    pub(crate) fn rates_run_out(&self) -> bool {
        matches!(self.schedule(), Some(Schedule::Sequence(_)))
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.schedule().is_none_or(Schedule::is_valid)
            && match *self {
                Self::GeometricPast { theta, .. } => is_probability(theta),
                Self::Circadian { awake, to_sleep, to_wake } => {
                    [awake, to_sleep, to_wake].into_iter().all(is_probability)
                }
                _ => true,
            }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Markov {
    chain: Chain,
    rounds: Count,
    active: Masses,
    reserve: Masses,
    /// The logarithm of the factor that an expert who never woke would have gathered.
    sleeper_gain: f64,
}

impl Markov {
    pub fn new(chain: Chain, prior: &[f64]) -> Self {
        let (active, reserve) = match chain {
            Chain::Bayes => (Masses::scaled(prior, 1.0), Masses::zeros(prior.len())),
            Chain::FixedShare { .. } => {
                let uniform = Vector::filled(prior.len(), 1.0 / prior.len() as f64);
                (Masses::scaled(prior, 1.0), Masses::new(uniform))
            }
            Chain::Circadian { awake, .. } => {
                (Masses::scaled(prior, awake), Masses::scaled(prior, 1.0 - awake))
            }
            _ => (Masses::scaled(prior, 1.0), Masses::scaled(prior, 1.0)),
        };
        Self { chain, rounds: Count(0), active, reserve, sleeper_gain: 0.0 }
    }

    #[inline(always)]
    fn check_schedule(&self) -> Result<()> {
        self.chain.schedule().map_or(Ok(()), |rate| rate.covers(self.rounds.plus(1)))
    }

    #[inline(always)]
    fn step<S: Simd, N: Number<S>>(
        &mut self,
        simd: S,
        losses: Losses,
        flow: Flow,
        scratch: &mut Scratch,
    ) -> Option<f64> {
        let Self { active, reserve, .. } = self;
        let likelihoods = &mut scratch.likelihoods;
        let evidence = bayes::weigh(
            simd,
            #[inline(always)]
            |chunk| N::load(simd, active, chunk),
            losses,
            likelihoods,
        )?;
        let reserve_moves = flow.moves_reserve();
        let (mut active_extent, mut reserve_extent) = (Extent::new(simd), Extent::new(simd));
        for chunk in active.chunks() {
            let posterior =
                N::load(simd, active, chunk) * evidence.ratios(simd, likelihoods, chunk);
            let (new, kept) = flow.apply(simd, posterior, N::load(simd, reserve, chunk));
            new.store(active, chunk, &mut active_extent);
            if reserve_moves {
                kept.store(reserve, chunk, &mut reserve_extent);
            }
        }
        active.note_range(active_extent);
        if reserve_moves {
            reserve.note_range(reserve_extent);
        }
        Some(evidence.mix_loss)
    }

    #[simd]
    fn step_wide<S: Simd>(
        &mut self,
        simd: S,
        losses: Losses,
        flow: Flow,
        scratch: &mut Scratch,
    ) -> f64 {
        self.step::<S, Wide<S>>(simd, losses, flow, scratch).unwrap_or(f64::NAN)
    }
}

impl Rule for Markov {
    #[simd]
    fn weights<S: Simd>(
        &self,
        simd: S,
        round: &Round,
        scratch: &mut Scratch,
        weights: &mut Vector,
    ) -> Result<Option<f64>> {
        self.check_schedule()?;
        Ok(bayes::play_masses(
            simd,
            &self.active,
            round.forecasts.awake,
            &mut scratch.parked[0],
            weights,
        )
        .then_some(0.0))
    }

    #[simd]
    fn learn<S: Simd>(
        &mut self,
        simd: S,
        _: &Round,
        feedback: &Feedback,
        scratch: &mut Scratch,
    ) -> Result<f64> {
        self.check_schedule()?;
        self.rounds.advance();
        let flow = self.chain.flow_into(self.rounds.plus(1), self.active.len());
        let mix_loss = if self.active.is_plain()
            && self.reserve.is_plain()
            && flow.is_plain()
            && let Some(mix_loss) = self.step::<S, Plain<S>>(simd, feedback.losses, flow, scratch)
        {
            mix_loss
        } else {
            self.step_wide(simd, feedback.losses, flow, scratch)
        };
        if feedback.relative && (self.sleeper_gain + mix_loss).is_finite() {
            self.sleeper_gain += mix_loss;
        }
        Ok(mix_loss)
    }

    fn learn_calm<S: Simd>(&mut self, simd: S, likelihoods: &[f64], ratios: &mut [f64]) -> usize {
        if !self.active.is_plain() || !self.reserve.is_plain() || self.chain.rates_run_out() {
            return 0;
        }
        match self.learn_above_floor(simd, likelihoods, ratios) {
            0 => self.learn_while_plain(simd, likelihoods, ratios),
            done => done,
        }
    }

    fn add_expert(&mut self) {
        match self.chain {
            // Only where nothing flows is a sleeper's weight free of the number of experts.
            Chain::Bayes => self.active.admit_at(self.sleeper_gain),
            _ => self.active.admit(),
        }
        self.reserve.admit();
    }

    fn is_valid(&self, experts: usize) -> bool {
        self.chain.is_valid()
            && self.sleeper_gain.is_finite()
            && self.active.is_valid(experts)
            && self.reserve.is_valid(experts)
    }
}
