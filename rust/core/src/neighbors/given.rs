//! Precomputed distances as a space of objects.

use super::space::{Found, Query, Space, retain};

/// Distances that the caller has worked out. Each object keeps those to the objects before it.
#[derive(Default)]
pub(super) struct Given(Vec<Vec<f64>>);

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
