//! The full conformal classifier for neighbour scores: one search for each example, and no matrix.

use rayon::prelude::*;

use super::bag::{AnyBag, Bag, Rank};
use super::scores::{Count, Distance, Ratio, Score};
use crate::error::ensure;
use crate::graph::{Geodesic, Graph};
use crate::neighbors::{BATCH, Metric, Query, Space, search_all, space_of, sweep};
use crate::{Matrix, Result, Watch, threads};

/// Objects, with each one's category under every label. A single row of categories serves all.
#[derive(Clone, Copy)]
pub struct Examples<'a> {
    pub objects: Matrix<'a>,
    pub categories: Matrix<'a, u32>,
}

impl<'a> Examples<'a> {
    pub(super) fn categories(&self, row: usize) -> &'a [u32] {
        self.categories.row(row.min(self.categories.rows() - 1))
    }

    pub(super) fn labels(&self) -> usize {
        self.categories.columns()
    }

    /// For a model of fixed width and classes. With `labels`, there may be no `ranks`.
    pub(super) fn require_shape(
        &self,
        width: usize,
        classes: usize,
        labels: Option<&[u32]>,
        ranks: &[Rank],
    ) -> Result<()> {
        let rows = self.objects.rows();
        ensure!(
            self.objects.columns() == width
                && self.labels() == classes
                && [1, rows].contains(&self.categories.rows())
                && (ranks.len() == rows * classes || labels.is_some() && ranks.is_empty()),
            "the objects or their categories do not fit the model"
        );
        let fit = |y: &[u32]| y.len() == rows && y.iter().all(|&y| (y as usize) < classes);
        ensure!(labels.is_none_or(fit), "the labels do not fit the examples");
        Ok(())
    }
}

enum Objects {
    Measured { metric: Metric, width: usize },
    Nodes(usize),
}

pub struct Classifier {
    objects: Objects,
    space: Box<dyn Space>,
    bag: Box<dyn AnyBag>,
    k: usize,
}

impl Classifier {
    pub fn new(score: Score, k: usize, metric: Metric, width: usize) -> Result<Self> {
        ensure!(width > 0 || matches!(metric, Metric::Precomputed), "the objects have no columns");
        Self::of(score, k, space_of(&metric, width), Objects::Measured { metric, width })
    }

    /// An object is then the number of a node, and distances are along the graph.
    pub fn on_graph(score: Score, k: usize, graph: &Graph, weighted: bool) -> Result<Self> {
        Self::of(score, k, Box::new(Geodesic::new(graph, weighted)), Objects::Nodes(graph.nodes()))
    }

    fn of(score: Score, k: usize, space: Box<dyn Space>, objects: Objects) -> Result<Self> {
        ensure!(k > 0, "at least one neighbour is needed");
        let bag: Box<dyn AnyBag> = match score {
            Score::Ratio => Box::new(Bag::<Ratio>::new(k)),
            Score::Count => Box::new(Bag::<Count>::new(k)),
            Score::Distance => Box::new(Bag::<Distance>::new(k)),
        };
        Ok(Self { objects, space, bag, k })
    }

    pub fn examples(&self) -> usize {
        self.space.len()
    }

    /// `columns` is the range of widths that precomputed rows may have.
    fn check(&self, examples: Examples, columns: std::ops::RangeInclusive<usize>) -> Result<()> {
        let Examples { objects, categories } = examples;
        ensure!(
            (categories.rows() == 1 || categories.rows() == objects.rows())
                && examples.labels() > 0,
            "the categories do not fit the objects"
        );
        let fits = match &self.objects {
            Objects::Measured { metric: Metric::Precomputed, .. } => {
                columns.contains(&objects.columns())
            }
            Objects::Measured { width, .. } => objects.columns() == *width,
            Objects::Nodes(nodes) => {
                objects.columns() == 1
                    && objects.onward(0).iter().all(|node| (0.0..*nodes as f64).contains(node))
            }
        };
        ensure!(fits, "objects of {} values do not fit the examples", objects.columns());
        if let Objects::Measured { metric, .. } = &self.objects {
            metric.check(objects)
        } else {
            Ok(())
        }
    }

    /// Ranks each object under each label, and learns nothing.
    pub fn rank(&self, tests: Examples, ranks: &mut [Rank], watch: &mut Watch) -> Result<()> {
        self.check(tests, self.examples()..=self.examples())?;
        let labels = tests.labels();
        ensure!(
            ranks.len() == tests.objects.rows() * labels,
            "the result does not fit the objects"
        );
        threads::watched(watch, |progress| {
            ranks.par_chunks_mut(BATCH * labels).enumerate().try_for_each(|(batch, ranks)| {
                let rows = batch * BATCH..batch * BATCH + ranks.len() / labels;
                let queries: Vec<_> =
                    rows.clone().map(|row| Query::New(tests.objects.row(row))).collect();
                let found = self.space.search(&queries, self.k);
                for ((row, found), ranks) in rows.zip(&found).zip(ranks.chunks_mut(labels)) {
                    self.bag.rank(
                        &*self.space,
                        Query::New(tests.objects.row(row)),
                        found,
                        tests.categories(row),
                        ranks,
                    );
                }
                progress.advance(found.len())
            })
        })
    }

    /// Learns the examples in order. Unless `ranks` is empty, each is ranked first.
    pub fn learn(
        &mut self,
        examples: Examples,
        labels: &[u32],
        ranks: &mut [Rank],
        watch: &mut Watch,
    ) -> Result<()> {
        let (rows, tried) = (examples.objects.rows(), examples.labels());
        let total = self.examples() + rows;
        self.check(examples, total.saturating_sub(1)..=total)?;
        ensure!(
            labels.len() == rows
                && labels.iter().all(|&label| (label as usize) < tried)
                && (ranks.is_empty() || ranks.len() == rows * tried),
            "the labels and the result do not fit the objects"
        );
        let Self { space, bag, k, .. } = self;
        let groups: Vec<_> = labels.iter().map(|&label| bag.group(label)).collect();
        threads::watched(watch, |progress| {
            sweep(
                &mut **space,
                examples.objects,
                |row| groups[row],
                *k,
                progress,
                |space, row, query, found, reaches| {
                    let categories = examples.categories(row);
                    if !ranks.is_empty() {
                        bag.rank(
                            space,
                            query,
                            found,
                            categories,
                            &mut ranks[row * tried..][..tried],
                        );
                    }
                    bag.learn(
                        space,
                        reaches,
                        query,
                        found,
                        labels[row],
                        categories[labels[row] as usize],
                    );
                    Ok(())
                },
            )
        })
    }

    /// Drops the examples that are not kept, and renews the scores that rested on them. After a
    /// stop the classifier is of no further use.
    pub fn retain(&mut self, keep: &[bool], watch: &mut Watch) -> Result<()> {
        ensure!(keep.len() == self.examples(), "there must be one flag for each example");
        let Self { space, bag, k, .. } = self;
        let whole = |space: &dyn Space, indices: &[usize], nearest| {
            let queries: Vec<_> =
                indices.iter().map(|&index| Query::Stored { index, before: space.len() }).collect();
            search_all(space, &queries, nearest)
        };
        let marked = |flags: &[bool], wanted| {
            (0..flags.len()).filter(|&index| flags[index] == wanted).collect::<Vec<_>>()
        };
        threads::watched(watch, |progress| {
            let (mut stale, mut reaches) = (vec![false; keep.len()], Vec::new());
            for block in marked(keep, false).chunks(4 * BATCH) {
                for (&index, found) in block.iter().zip(whole(&**space, block, 0)) {
                    let query = Query::Stored { index, before: keep.len() };
                    let resting =
                        found.select(&**space, query, |neighbor| bag.rests_on(neighbor, index));
                    resting.iter().for_each(|neighbor| stale[neighbor.index] = true);
                }
                progress.advance(0)?;
            }
            space.retain(keep);
            bag.retain(keep);
            crate::neighbors::retain(&mut stale, keep);
            for block in marked(&stale, true).chunks(4 * BATCH) {
                // One more, since each finds itself.
                for (&index, found) in block.iter().zip(whole(&**space, block, k.saturating_add(1)))
                {
                    bag.renew(&mut reaches, index, &found);
                }
                reaches.drain(..).for_each(|(index, reach)| space.set_reach(index, reach));
                progress.advance(0)?;
            }
            Ok(())
        })
    }
}
