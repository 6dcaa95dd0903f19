//! A growing set of objects that can be searched, and the pass that adds objects one by one.
//!
//! Each object has a group and a reach. A search finds the objects that can matter to a newcomer:
//! its nearest in each group, and those that have it within their reach.

use rayon::prelude::*;

use super::index::Index;
use super::metric::Metric;
use crate::threads::Progress;
use crate::{Matrix, Result};

/// The queries that one thread takes at once.
pub(crate) const BATCH: usize = 48;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Neighbor {
    pub index: usize,
    pub distance: f64,
}

/// Both lists may hold more than was asked for. No object is in both.
#[derive(Default)]
pub(crate) struct Found {
    /// The nearest in each group, with all ties.
    pub nearest: Vec<Neighbor>,
    /// The rest of those that have the query within reach.
    pub others: Vec<Neighbor>,
}

impl Found {
    pub fn of_row(distances: impl Iterator<Item = f64>) -> Self {
        let nearest = distances.enumerate().map(|(index, distance)| Neighbor { index, distance });
        Self { nearest: nearest.collect(), others: Vec::new() }
    }

    pub fn all(&self) -> impl Iterator<Item = Neighbor> {
        self.nearest.iter().chain(&self.others).copied()
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Query<'a> {
    New(&'a [f64]),
    /// A stored object, among those numbered below `before`.
    Stored {
        index: usize,
        before: usize,
    },
}

pub(crate) trait Space: Send + Sync {
    fn len(&self) -> usize;

    /// Adds an object that has been checked. Its reach starts infinite.
    fn push(&mut self, object: &[f64], group: usize);

    fn set_reach(&mut self, _index: usize, _reach: f64) {}

    fn retain(&mut self, keep: &[bool]);

    fn search(&self, queries: &[Query], nearest: usize) -> Vec<Found>;
}

pub(crate) fn space_of(metric: &Metric, width: usize) -> Box<dyn Space> {
    match metric {
        Metric::Precomputed => Box::new(Given::default()),
        _ => Box::new(Index::new(metric, width)),
    }
}

pub(crate) fn retain<T>(values: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    values.retain(|_| keep.next() == Some(&true));
}

/// Adds `objects` in order, and gives `visit` each one's row and what it finds before itself.
///
/// A block of objects is searched in parallel, against the reaches as they were before it.
/// That is safe because reaches only shrink. A stop comes between blocks.
pub(crate) fn sweep(
    space: &mut dyn Space,
    objects: Matrix,
    group: impl Fn(usize) -> usize,
    nearest: usize,
    progress: &Progress,
    mut visit: impl FnMut(&mut dyn Space, usize, &Found) -> Result<()>,
) -> Result<()> {
    let (first, threads) = (space.len(), rayon::current_num_threads());
    let block = (BATCH * threads).min(8 * BATCH);
    for start in (0..objects.rows()).step_by(block) {
        let rows = start..objects.rows().min(start + block);
        rows.clone().for_each(|row| space.push(objects.row(row), group(row)));
        let stored = |row| Query::Stored { index: first + row, before: first + row };
        let queries: Vec<_> = rows.clone().map(stored).collect();
        let batches = queries.par_chunks(block.div_ceil(threads).next_multiple_of(12));
        let found: Vec<_> = batches.map(|batch| space.search(batch, nearest)).collect();
        for (row, found) in rows.clone().zip(found.iter().flatten()) {
            visit(space, row, found)?;
        }
        progress.advance(rows.len())?;
    }
    Ok(())
}

/// Distances that the caller has worked out. Each object keeps those to the objects before it.
#[derive(Default)]
pub(crate) struct Given(Vec<Vec<f64>>);

impl Space for Given {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn push(&mut self, object: &[f64], _: usize) {
        self.0.push(object[..self.0.len()].to_vec());
    }

    fn retain(&mut self, keep: &[bool]) {
        retain(&mut self.0, keep);
        self.0.iter_mut().for_each(|row| retain(row, keep));
    }

    fn search(&self, queries: &[Query], _: usize) -> Vec<Found> {
        let between = |a: usize, b: usize| self.0[a.max(b)].get(a.min(b)).copied().unwrap_or(0.0);
        let search = |query: &Query| match *query {
            Query::New(row) => Found::of_row(row.iter().copied()),
            Query::Stored { index, before } => {
                Found::of_row((0..before).map(|other| between(index, other)))
            }
        };
        queries.iter().map(search).collect()
    }
}
