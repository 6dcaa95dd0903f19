//! What each rule can do. The rest of the core, and Python, ask here and never look at the rule.

use serde::Serialize;

use super::{Mixing, RuleSpec};
use crate::experts::Schedule;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum GradientUse {
    Optional,
    Always,
    Never,
}

#[derive(Clone, Copy, Serialize)]
pub struct Abilities {
    /// It needs only losses, and so can play the mix-loss game.
    pub bayesian: bool,
    /// One state serves all tasks. Otherwise each task has its own.
    pub shares_tasks: bool,
    /// Experts may sleep, join and leave.
    pub takes_sleepers: bool,
    /// It scores the forecasts itself, and is handed no losses.
    pub scores_itself: bool,
    /// It takes all quantile levels as one forecast. Otherwise each level has a copy of it.
    pub joins_levels: bool,
    /// No finite forecast or outcome is too large for it.
    pub takes_any_size: bool,
    /// Its weights can be negative, and so by its definition can a forecast from positive ones.
    pub extrapolates: bool,
    pub square_loss_only: bool,
    pub gradient: GradientUse,
    /// Its state grows as the square of the number of experts.
    pub quadratic: bool,
    /// A round can fail on good data: rates can run out, and a user's scheme can raise.
    pub can_fail: bool,
}

const BY_REGRET: Abilities = Abilities {
    bayesian: false,
    shares_tasks: false,
    takes_sleepers: true,
    scores_itself: false,
    joins_levels: false,
    takes_any_size: false,
    extrapolates: false,
    square_loss_only: false,
    gradient: GradientUse::Optional,
    quadratic: false,
    can_fail: false,
};
const BAYESIAN: Abilities = Abilities { bayesian: true, ..BY_REGRET };

impl RuleSpec {
    #[inline(always)]
    pub fn abilities(&self) -> Abilities {
        match self {
            Self::Markov(chain) => Abilities { can_fail: chain.rates_run_out(), ..BAYESIAN },
            Self::PastPosteriors(Mixing::Decaying { rate, .. }) => {
                Abilities { can_fail: matches!(rate, Schedule::Sequence(_)), ..BAYESIAN }
            }
            Self::PastPosteriors(Mixing::Given) => Abilities { can_fail: true, ..BAYESIAN },
            Self::Multitask(_) | Self::MultitaskMixture => {
                Abilities { shares_tasks: true, ..BAYESIAN }
            }
            Self::MLpol | Self::MLprod | Self::MLewa | Self::Boa => BY_REGRET,
            Self::Ogd => {
                Abilities { takes_sleepers: false, gradient: GradientUse::Always, ..BY_REGRET }
            }
            Self::Ridge { .. } => Abilities {
                takes_sleepers: false,
                extrapolates: true,
                square_loss_only: true,
                gradient: GradientUse::Never,
                quadratic: true,
                ..BY_REGRET
            },
            Self::Auto(_) => Abilities {
                shares_tasks: true,
                scores_itself: true,
                joins_levels: true,
                takes_any_size: true,
                gradient: GradientUse::Always,
                ..BY_REGRET
            },
        }
    }

    /// For messages.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Ogd => "OGD",
            Self::Ridge { .. } => "Ridge",
            _ => "this rule",
        }
    }

    #[inline(always)]
    pub(crate) fn is_bayesian(&self) -> bool {
        self.abilities().bayesian
    }

    pub(crate) fn can_fail(&self) -> bool {
        self.abilities().can_fail
    }
}
