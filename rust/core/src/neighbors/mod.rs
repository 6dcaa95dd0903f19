//! Distances, and exact searches among objects.

mod index;
mod metric;
mod screen;
mod space;

pub use metric::{Metric, Term};
pub(crate) use space::{BATCH, Found, Neighbor, Query, Space, retain, space_of, sweep};
