//! Switching rates as functions of the round.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::ensure;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Schedule {
    Constant(f64),
    /// 1 / t.
    InverseTime,
    /// 1 / (t ln t).
    InverseTimeLog,
    /// t^(-1 - epsilon).
    Power(f64),
    /// The first item is the rate into round 2.
    Sequence(Arc<[f64]>),
}

impl Schedule {
    /// The rate into `round`, for round >= 2. Past the end of a sequence it is 0, and
    /// [`Self::covers`] keeps such a round from being played.
    #[inline(always)]
    pub fn rate(&self, round: u64) -> f64 {
        let t = round as f64;
        match self {
            Self::Constant(rate) => *rate,
            Self::InverseTime => 1.0 / t,
            Self::InverseTimeLog => 1.0 / (t * t.ln()),
            Self::Power(epsilon) => t.powf(-1.0 - epsilon),
            Self::Sequence(rates) => {
                rates.get(round.saturating_sub(2) as usize).copied().unwrap_or(0.0)
            }
        }
    }

    #[inline(always)]
    pub fn covers(&self, round: u64) -> Result<()> {
        if let Self::Sequence(rates) = self {
            let given = rates.len() as u64;
            ensure!(
                round <= given + 1,
                "the {given} rates given reach round {}, not round {round}",
                given + 1
            );
        }
        Ok(())
    }

    pub(crate) fn is_valid(&self) -> bool {
        match self {
            Self::Constant(rate) => is_probability(*rate),
            Self::InverseTime | Self::InverseTimeLog => true,
            Self::Power(epsilon) => *epsilon > 0.0,
            Self::Sequence(rates) => rates.iter().copied().all(is_probability),
        }
    }
}

pub(crate) fn is_probability(value: f64) -> bool {
    (0.0..=1.0).contains(&value)
}

/// 1 - exp(-1 / (n ln^2(n + 1))): the thesis's rate whose costs have a finite sum over all n.
pub fn summable_rate(n: u64) -> f64 {
    let n = n as f64;
    -(-1.0 / (n * (n + 1.0).ln().powi(2))).exp_m1()
}
