//! Prediction with expert advice: chapter 3 and appendix A of the thesis.

mod bayes;
mod ensemble;
mod expert_pool;
mod foresight;
mod game;
pub mod hindsight;
mod learner;
mod least_squares;
mod loss;
mod number;
mod order;
mod rates;
mod rule;
mod rules;
mod schedule;
mod substitution;

pub(crate) use ensemble::Ensemble;
pub use ensemble::Update;
pub(crate) use game::{Game, play};
pub use learner::Learner;
pub use loss::Loss;
pub(crate) use loss::{Forecasts, ROUNDING, SQUARE};
pub(crate) use order::{Ranked, list_positive};
pub use rates::{bernoulli_rates, current_rate, estimate_rates};
pub use rule::Scheme;
pub(crate) use rule::{Round, Scratch};
pub use rules::{Abilities, Chain, Inclusion, MIXTURE_COPIES, Mixing, RuleSpec, Tuning};
pub(crate) use rules::{FrozenRule, PendingUpdate, View};
pub use schedule::{Schedule, summable_rate};
