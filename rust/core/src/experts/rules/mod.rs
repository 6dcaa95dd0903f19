//! The rules, and the list that names them.

mod abilities;
mod auto;
mod boa;
mod markov;
mod mlewa;
mod mlpol;
mod mlprod;
mod multitask;
mod ogd;
mod past_posteriors;
mod rated;
mod ridge;

use serde::{Deserialize, Serialize};

use super::rule::{Feedback, Round, Rule, Scratch};
use crate::Result;
use crate::simd::*;
pub use abilities::Abilities;
pub(super) use auto::Auto;
pub use auto::Tuning;
pub(crate) use auto::{FrozenRule, PendingUpdate, View};
pub use markov::Chain;
pub(crate) use multitask::{Bernoulli, Block};
pub use multitask::{Inclusion, MIXTURE_COPIES};
pub use past_posteriors::Mixing;

/// A rule's settings. Saved models hold the name of a variant.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum RuleSpec {
    Markov(Chain),
    PastPosteriors(Mixing),
    Multitask(Inclusion),
    MultitaskMixture,
    MLpol,
    Boa,
    Ogd,
    Ridge { penalty: f64, forgetting: f64 },
    Auto(Tuning),
    MLprod,
    MLewa,
}

impl RuleSpec {
    /// `prior` is a distribution over the experts.
    pub(crate) fn build(&self, prior: &[f64]) -> AnyRule {
        match self.clone() {
            Self::Markov(chain) => AnyRule::Markov(markov::Markov::new(chain, prior)),
            Self::PastPosteriors(mixing) => {
                AnyRule::PastPosteriors(past_posteriors::PastPosteriors::new(mixing, prior).into())
            }
            Self::Multitask(inclusion) => {
                AnyRule::Multitask(multitask::Multitask::new(inclusion, prior))
            }
            Self::MultitaskMixture => {
                AnyRule::MultitaskMixture(multitask::MultitaskMixture::new(prior).into())
            }
            Self::MLpol => AnyRule::MLpol(mlpol::MLpol::new(prior)),
            Self::MLprod => AnyRule::MLprod(mlprod::MLprod::new(prior)),
            Self::MLewa => AnyRule::MLewa(mlewa::MLewa::new(prior)),
            Self::Boa => AnyRule::Boa(boa::Boa::new(prior)),
            Self::Ogd => AnyRule::Ogd(ogd::Ogd::new(prior)),
            Self::Ridge { penalty, forgetting } => {
                AnyRule::Ridge(ridge::Ridge::new(penalty, forgetting, prior))
            }
            Self::Auto(tuning) => AnyRule::Auto(auto::Auto::new(tuning, prior).into()),
        }
    }
}

/// Declares the enum of all rules, and forwards [`Rule`] to its variants.
macro_rules! any_rule {
    ($($variant:ident($state:ty),)+) => {
        /// Saved models hold the name of a variant.
        #[derive(Clone, Serialize, Deserialize)]
        pub(crate) enum AnyRule {
            $($variant($state),)+
        }

        impl Rule for AnyRule {
            #[inline(always)]
            fn weights<S: Simd>(&self, simd: S, round: &Round, scratch: &mut Scratch, weights: &mut Vector) -> Result<Option<f64>> {
                match self { $(Self::$variant(rule) => rule.weights(simd, round, scratch, weights),)+ }
            }

            #[inline(always)]
            fn learn<S: Simd>(&mut self, simd: S, round: &Round, feedback: &Feedback, scratch: &mut Scratch) -> Result<f64> {
                match self { $(Self::$variant(rule) => rule.learn(simd, round, feedback, scratch),)+ }
            }

            fn learn_calm<S: Simd>(&mut self, simd: S, likelihoods: &[f64], ratios: &mut [f64]) -> usize {
                match self { $(Self::$variant(rule) => rule.learn_calm(simd, likelihoods, ratios),)+ }
            }

            fn add_expert(&mut self) {
                match self { $(Self::$variant(rule) => rule.add_expert(),)+ }
            }

            fn is_valid(&self, experts: usize) -> bool {
                match self { $(Self::$variant(rule) => rule.is_valid(experts),)+ }
            }

            fn regret_bound(&self) -> Option<f64> {
                match self { $(Self::$variant(rule) => rule.regret_bound(),)+ }
            }
        }
    };
}

any_rule! {
    Markov(markov::Markov),
    PastPosteriors(Box<past_posteriors::PastPosteriors>),
    Multitask(multitask::Multitask),
    MultitaskMixture(Box<multitask::MultitaskMixture>),
    MLpol(mlpol::MLpol),
    MLprod(mlprod::MLprod),
    MLewa(mlewa::MLewa),
    Boa(boa::Boa),
    Ogd(ogd::Ogd),
    Ridge(ridge::Ridge),
    Auto(Box<auto::Auto>),
}
