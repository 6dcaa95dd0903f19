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

/// The lists may hold more than was asked for. No object is in two of them.
#[derive(Default)]
pub(crate) struct Found {
    /// The nearest in each group, with all ties.
    pub nearest: Vec<Neighbor>,
    /// The rest of those that have the query within their inner reach.
    pub others: Vec<Neighbor>,
    /// Those that have it within their outer reach, with only a lower bound on the distance.
    pub unmeasured: Vec<Neighbor>,
}

impl Found {
    /// Empty, with room for a usual search.
    pub fn with_room() -> Self {
        Self {
            nearest: Vec::with_capacity(32),
            others: Vec::new(),
            unmeasured: Vec::with_capacity(512),
        }
    }

    pub fn of_row(distances: impl Iterator<Item = f64>) -> Self {
        let nearest = distances.enumerate().map(|(index, distance)| Neighbor { index, distance });
        Self { nearest: nearest.collect(), ..Self::default() }
    }

    /// Those that matter, with exact distances. What matters at one distance must matter at any
    /// smaller one.
    pub fn select(
        &self,
        space: &dyn Space,
        query: Query,
        matters: impl Fn(Neighbor) -> bool,
    ) -> Vec<Neighbor> {
        let mut selected = Vec::new();
        for (list, measured) in
            [(&self.nearest, true), (&self.others, true), (&self.unmeasured, false)]
        {
            for &neighbor in list {
                if matters(neighbor) {
                    selected.push(if measured { neighbor } else { space.measure(query, neighbor) });
                }
            }
        }
        selected
    }
}

/// How near a newcomer must be to matter to an object: surely, and perhaps.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    pub inner: f64,
    pub outer: f64,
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

    /// Adds an object that has been checked. Its outer reach starts infinite.
    fn push(&mut self, object: &[f64], group: usize);

    fn set_reach(&mut self, _index: usize, _reach: Reach) {}

    /// The exact form of one of [`Found::unmeasured`].
    fn measure(&self, _query: Query, bound: Neighbor) -> Neighbor {
        bound
    }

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

/// New reaches, which wait until no search is under way.
pub(crate) type Reaches = Vec<(usize, Reach)>;

/// Adds `objects` in order, and gives `visit` each one's row, and what it finds before itself.
///
/// While one block of objects is visited, the next is searched in parallel, against the reaches as
/// they were before. That is safe because reaches only shrink. A stop comes between blocks.
pub(crate) fn sweep(
    space: &mut dyn Space,
    objects: Matrix,
    group: impl Fn(usize) -> usize,
    nearest: usize,
    progress: &Progress,
    mut visit: impl FnMut(&dyn Space, usize, Query, &Found, &mut Reaches) -> Result<()> + Send,
) -> Result<()> {
    let (first, block) = (space.len(), BATCH * (2 * rayon::current_num_threads()).min(16));
    let stored = |row| Query::Stored { index: first + row, before: first + row };
    let (mut visiting, mut found, mut reaches) = (0..0, Vec::new(), Reaches::new());
    let mut outcome = Ok(());
    loop {
        let searching = visiting.end..if outcome.is_ok() {
            objects.rows().min(visiting.end + block)
        } else {
            visiting.end
        };
        searching.clone().for_each(|row| space.push(objects.row(row), group(row)));
        let (queries, shared): (Vec<_>, &dyn Space) =
            (searching.clone().map(stored).collect(), space);
        let (visited, next) = rayon::join(
            || {
                visiting.clone().zip(&found).try_for_each(|(row, found)| {
                    visit(shared, row, stored(row), found, &mut reaches)
                })
            },
            || search_all(shared, &queries, nearest),
        );
        visited?;
        reaches.drain(..).for_each(|(index, reach)| space.set_reach(index, reach));
        outcome = progress.advance(visiting.len());
        if searching.is_empty() {
            return outcome;
        }
        (visiting, found) = (searching, next);
    }
}

/// [`Space::search`] on all threads.
pub(crate) fn search_all(space: &dyn Space, queries: &[Query], nearest: usize) -> Vec<Found> {
    queries.par_chunks(BATCH).flat_map_iter(|batch| space.search(batch, nearest)).collect()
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
