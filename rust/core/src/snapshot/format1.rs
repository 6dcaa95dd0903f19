//! The types of format 1, frozen. postcard has no field names, so only these can read it.
//!
//! Written out again as CBOR they have the names that today's types know.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::packed;
use crate::error::intact;
use crate::{Error, Result};

pub fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (model, rest) =
        postcard::take_from_bytes(bytes).map_err(|cause| Error::Damaged(cause.to_string()))?;
    intact(rest.is_empty(), "length")?;
    Ok(model)
}

#[derive(Serialize, Deserialize)]
pub struct Vector(#[serde(serialize_with = "packed::serialize")] pub Vec<f64>);

#[derive(Serialize, Deserialize)]
pub struct Count(
    #[serde(serialize_with = "packed::one::serialize")]
    #[serde(deserialize_with = "postcard::fixint::le::deserialize")]
    pub u64,
);

macro_rules! structs {
    ($($name:ident { $($field:ident: $type:ty),+ })+) => {$(
        #[derive(Serialize, Deserialize)]
        pub struct $name { $(pub $field: $type),+ }
    )+};
}

macro_rules! enums {
    ($($name:ident $variants:tt)+) => {$(
        #[derive(Serialize, Deserialize)]
        pub enum $name $variants
    )+};
}

structs! {
    Learner { expert_pool: ExpertPool, experts: usize, eta: f64, rounds: Count }
    Combiner {
        experts: usize, width: usize, delay: u64, ensembles: Vec<Ensemble>, intervals: Option<Intervals>,
        clock: Count, learned: Count, waiting: Vec<Row>
    }
    Row {
        series: usize, time: Count, learned_before: Count, outcome: f64, awake: Vector,
        components: Vec<Vector>, noise: f64, prediction: Vec<f64>, memos: Vec<Vec<f64>>,
        interval: Interval
    }
    Ensemble { loss: Loss, update: Update, expert_pool: ExpertPool, squared_regrets: Vec<f64> }
    ExpertPool { spec: RuleSpec, common: AnyRule, own: Vec<AnyRule> }
    Masses { mantissas: Vector, exponents: Vector, wide: bool }
    DecayingMean { sum: f64, weight: f64 }

    Markov { chain: Chain, rounds: Count, active: Masses, reserve: Masses, sleeper_gain: f64 }
    Block { mean: Masses, size: Count }
    PastPosteriors { mixing: Mixing, rounds: Count, past: Vec<Block> }
    Multitask { inclusion: Inclusion, overall: Masses, included: Vec<Masses> }
    MultitaskMixture { copies: [Multitask; 8], trust: Masses }
    Potential { regrets: Vector, squares: Vector, largest_square: f64 }
    MLpol { prior: Vector, potential: Potential }
    Boa { prior: Vector, regrets: Vector, variances: Vector }
    Ogd { weights: Vector, rounds: Count, largest_norm: f64 }
    LeastSquares { rows: Vec<Vec<f64>> }
    Ridge { penalty: f64, forgetting: f64, prior: Vec<f64>, problem: LeastSquares }

    Auto { tuning: Tuning, bank: Bank, offsets: Offsets, guard: Guard }
    Tuning {
        sharpness: u8, forgetting: f64, eta: f64, share: f64, penalty: f64, caution: f64,
        dropped: u8
    }
    Bank {
        prior: Vector, quick_record: Record, slow_record: Record, switching: Switching,
        newcomer: Series, series: Vec<Series>, over_members: Potential
    }
    Series {
        record: Record, switching: Switching, loss_unit: DecayingMean, pooled_unit: DecayingMean,
        own_unit: DecayingMean, member_unit: DecayingMean
    }
    Record { own: Vector, peers: Vector, typical: DecayingMean }
    Switching { active: Vector, memory: Vector }
    Offsets {
        series: Vec<Past>, equations: [[f64; 6]; 5], evidence: f64, coefficients: [f64; 5],
        ceiling: Ceiling, floor: Ceiling
    }
    Past { errors: [DecayingMean; 3], size: DecayingMean, last_outcome: f64 }
    Ceiling { value: Option<f64>, repeated: bool }
    Guard { prior: [f64; 3], weights: [f64; 3], behind: [f64; 3], charged: [f64; 3], gap: f64 }

    Intervals {
        coverage: f64, log_multiplier: f64, trust: [f64; 4], times: f64, pooled: History,
        series: Vec<History>, least_outcome: f64
    }
    History { recent_error: DecayingMean, error: DecayingMean, spread: DecayingMean }
    Interval { radius: f64, spread: f64, guesses: [f64; 4] }
}

enums! {
    Loss {
        Square { bounds: Option<(f64, f64)> }, Absolute, Percentage, Pinball(f64), Log, Brier,
        Crps(Vec<f64>)
    }
    Update { Substitute { eta: f64 }, Mean { eta: Option<f64>, gradient: bool } }
    Schedule { Constant(f64), InverseTime, InverseTimeLog, Power(f64), Sequence(Vec<f64>) }
    Chain {
        Bayes, FixedShare { rate: Schedule, to_others: bool }, UniformPast { rate: Schedule },
        GeometricPast { rate: Schedule, theta: f64 },
        Circadian { awake: f64, to_sleep: f64, to_wake: f64 }, VaryingCircadian
    }
    Mixing { Decaying { rate: Schedule, power: f64, blocks: bool }, Given }
    Inclusion { Fixed(f64), Unbounded }
    RuleSpec {
        Markov(Chain), PastPosteriors(Mixing), Multitask(Inclusion), MultitaskMixture, MLpol, Boa,
        Ogd, Ridge { penalty: f64, forgetting: f64 }, Auto(Tuning)
    }
    AnyRule {
        Markov(Markov), PastPosteriors(PastPosteriors), Multitask(Multitask),
        MultitaskMixture(Box<MultitaskMixture>), MLpol(MLpol), Boa(Boa), Ogd(Ogd), Ridge(Ridge),
        Auto(Box<Auto>)
    }
}
