//! Distances, and exact searches among objects.

mod given;
mod hunt;
mod index;
mod metric;
mod projection;
mod screen;
mod shelf;
mod space;
mod sweep;

pub(crate) use metric::Kernel;
pub use metric::{Metric, Term};
pub(crate) use space::{Found, Neighbor, Query, Reach, Space, retain};
pub(crate) use sweep::{BATCH, Reaches, search_all, sweep};

use crate::Matrix;
use given::Given;
use index::Index;

pub(crate) fn space_of(metric: &Metric, width: usize) -> Box<dyn Space> {
    match metric {
        Metric::Precomputed => Box::new(Given::default()),
        _ => Box::new(Index::new(metric, width)),
    }
}

/// A space of all the objects in one group, and the row that each came from. It takes them in the
/// order that is quickest to search, using all threads.
pub(crate) fn arranged(metric: &Metric, objects: Matrix) -> (Box<dyn Space>, Vec<usize>) {
    if let Metric::Precomputed = metric {
        let mut given = Given::default();
        (0..objects.rows()).for_each(|row| given.push(objects.row(row), 0));
        return (Box::new(given), (0..objects.rows()).collect());
    }
    let (index, rows) = Index::arranged(metric, objects);
    (Box::new(index), rows)
}
