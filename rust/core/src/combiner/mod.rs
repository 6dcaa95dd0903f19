//! Combining forecasts that are issued at one time and learned at another, without look-ahead.

mod crew;
mod draft;
mod groups;
mod issue;
mod limits;
mod model;
mod observe;
mod plan;
mod row;
mod run;
mod score;
mod table;
mod turn;
mod upgrade;
mod waiting;

pub use groups::run_groups;
pub use model::{Combiner, Settings};
pub use observe::{Arrivals, Recalled};
pub use plan::{Clock, Keys, Output, Plan, Wild};
pub use score::{Scores, expert_losses, score};
pub use table::Table;
