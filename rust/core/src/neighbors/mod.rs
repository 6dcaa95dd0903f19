//! Distances, and exact searches among objects.

mod index;
mod metric;
mod screen;
mod space;

pub use metric::{Metric, Term};
pub(crate) use space::{
    BATCH, Found, Neighbor, Query, Reach, Reaches, Space, retain, search_all, space_of, sweep,
};
