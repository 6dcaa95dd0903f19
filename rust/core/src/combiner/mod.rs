//! Combining a table of forecasts without look-ahead.

mod groups;
mod model;
mod row;
mod run;
mod score;
mod table;

pub use groups::run_groups;
pub use model::{Combiner, Settings};
pub use run::{Output, Plan};
pub use score::{Scores, expert_losses, score};
pub use table::Table;
