//! Searches on all threads, and the pass that adds objects one by one.

use rayon::prelude::*;

use super::space::{Found, Query, Reach, Space};
use crate::threads::Progress;
use crate::{Matrix, Result};

/// The queries that one thread takes at once.
pub(crate) const BATCH: usize = 48;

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
