//! Combining forecasts that are issued at one time and learned at another, without look-ahead.

mod abridged;
mod at_once;
mod census;
mod groups;
mod issue;
mod limits;
mod minibatch;
mod model;
mod observe;
mod plan;
mod raw_forecast;
mod row;
mod run;
mod score;
mod table;
mod table_game;
mod upgrade;
mod waiting;
mod workers;

pub use groups::run_groups;
pub use model::{Combiner, Settings};
pub use observe::Recalled;
pub use plan::{Arrivals, Clock, Keys, Output, Plan, Wild};
pub use score::{expert_losses, score};
pub use table::Table;
