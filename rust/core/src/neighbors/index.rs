//! Exact search among points: screen every pair, then measure the few that are left.

use rayon::prelude::*;

use super::hunt::{self, Hunt};
use super::metric::{Kernel, Metric};
use super::projection::{self, Projection};
use super::screen::Screen;
use super::shelf::Shelf;
use super::space::{Found, Neighbor, Query, Reach, Space, retain};
use crate::Matrix;
use crate::simd::tiles::PANEL;
use crate::simd::*;

/// How many points are on their way from memory while one is measured.
const AHEAD: usize = 4;

const UNLIMITED: Reach = Reach { inner: 0.0, outer: f64::INFINITY };

#[derive(Clone, Copy)]
struct Entry {
    group: usize,
    position: usize,
    reach: Reach,
}

#[derive(Clone)]
pub(super) struct Index {
    kernel: Kernel,
    width: usize,
    points: Vec<Vector>,
    entries: Vec<Entry>,
    screen: Screen,
    /// The screen is fitted again whenever the points have grown eightfold.
    fitted_at: usize,
    shelves: Vec<Shelf>,
}

/// A query's point, its number if it is stored, and the bound on the numbers to search.
struct Asked<'a> {
    point: &'a Vector,
    index: Option<usize>,
    before: usize,
}

impl Index {
    pub fn new(metric: &Metric, width: usize) -> Self {
        let kernel = Kernel::new(metric, width);
        let screen = Screen::fitted(&kernel, width, &[]);
        Self {
            kernel,
            width,
            points: vec![],
            entries: vec![],
            screen,
            fitted_at: 0,
            shelves: vec![],
        }
    }

    /// See [`super::arranged`]. Only such an index has coarse sketches, and a refit drops them.
    pub fn arranged(metric: &Metric, objects: Matrix) -> (Self, Vec<usize>) {
        let (mut index, count) = (Self::new(metric, objects.columns()), objects.rows());
        let mut points: Vec<_> =
            (0..count).into_par_iter().map(|row| index.kernel.point(objects.row(row))).collect();
        let mut screen = Screen::fitted(&index.kernel, index.width, &points);
        points.iter().for_each(|point| screen.note_categories(point));

        let mut rows: Vec<_> = (0..count).collect();
        let (fine, shadows): (Vec<_>, Vec<_>) = match Projection::fitted(&screen, &points) {
            Some(onto) => points.par_iter().map(|point| onto.sketch(&screen, point)).unzip(),
            None => (points.par_iter().map(|point| screen.sketch(point)).collect(), Vec::new()),
        };
        if !shadows.is_empty() {
            projection::gather_near_ones(&mut rows, &shadows);
        }
        let fine: Vec<_> = rows.iter().map(|&row| &fine[row]).collect();
        let coarse: Vec<_> =
            rows.iter().filter_map(|&row| Some(&shadows.get(row)?.sketch)).collect();

        (index.screen, index.fitted_at) = (screen, count);
        index.shelves.push(Shelf::of(&fine, &coarse));
        for (position, &row) in rows.iter().enumerate() {
            index.points.push(std::mem::take(&mut points[row]));
            index.entries.push(Entry { group: 0, position, reach: UNLIMITED });
            index.set_reach(position, UNLIMITED);
        }
        (index, rows)
    }

    fn shelve(&mut self, index: usize) {
        self.screen.note_categories(&self.points[index]);
        let (sketch, entry) = (self.screen.sketch(&self.points[index]), &mut self.entries[index]);
        if entry.group >= self.shelves.len() {
            self.shelves.resize_with(entry.group + 1, Shelf::default);
        }
        entry.position = self.shelves[entry.group].push(index, &sketch);
        self.set_reach(index, self.entries[index].reach);
    }

    fn refit(&mut self) {
        self.screen = Screen::fitted(&self.kernel, self.width, &self.points);
        self.fitted_at = self.points.len();
        self.shelves.clear();
        (0..self.points.len()).for_each(|index| self.shelve(index));
    }

    fn hunt(&self, query: &Asked, nearest: usize) -> Hunt {
        let (fine, coarse) = query.index.map_or((None, None), |index| {
            let Entry { group, position, .. } = self.entries[index];
            (self.shelves[group].fine.get(position), self.shelves[group].coarse.get(position))
        });
        let fine = fine.unwrap_or_else(|| self.screen.sketch(query.point));
        Hunt::new(fine, coarse, nearest, query.before)
    }

    /// Takes the queries `N` at a time: as many as keep their sums in registers.
    #[simd]
    fn search_by<S: Simd, const N: usize>(
        &self,
        simd: S,
        queries: &[Asked],
        nearest: usize,
    ) -> Vec<Found> {
        let mut hunts: Vec<_> = queries.iter().map(|query| self.hunt(query, nearest)).collect();
        let mut found: Vec<_> = queries.iter().map(|_| Found::default()).collect();
        let home = queries.first().and_then(|query| query.index).unwrap_or(self.len());
        for shelf in &self.shelves {
            hunt::through::<S, N>(simd, &self.screen, shelf, &mut hunts, home);
            hunts.iter().zip(&mut found).for_each(|(hunt, found)| hunt.report(&self.screen, found));
        }
        for (found, query) in found.iter_mut().zip(queries) {
            self.measure_all(simd, query.point, &mut found.nearest);
            self.measure_all(simd, query.point, &mut found.others);
        }
        found
    }

    #[inline(always)]
    fn measure_all<S: Simd>(&self, simd: S, point: &Vector, list: &mut [Neighbor]) {
        for position in 0..list.len() + AHEAD {
            if let Some(coming) = list.get(position) {
                prefetch(simd, &self.points[coming.index]);
            }
            if let Some(neighbor) = position.checked_sub(AHEAD).map(|due| &mut list[due]) {
                neighbor.distance = self.kernel.distance(simd, point, &self.points[neighbor.index]);
            }
        }
    }
}

impl Space for Index {
    fn len(&self) -> usize {
        self.points.len()
    }

    fn push(&mut self, object: &[f64], group: usize) {
        self.points.push(self.kernel.point(object));
        self.entries.push(Entry { group, position: 0, reach: UNLIMITED });
        if self.points.len() >= 8 * self.fitted_at {
            self.refit();
        } else {
            self.shelve(self.points.len() - 1);
        }
    }

    fn set_reach(&mut self, index: usize, reach: Reach) {
        let entry = &mut self.entries[index];
        entry.reach = reach;
        let panel = &mut self.shelves[entry.group].panels[entry.position / PANEL];
        panel.inner_reaches[entry.position % PANEL] = self.screen.level(reach.inner);
        panel.outer_reaches[entry.position % PANEL] = self.screen.level(reach.outer);
    }

    fn measure(&self, query: Query, Neighbor { index, .. }: Neighbor) -> Neighbor {
        let point = match query {
            Query::New(object) => &self.kernel.point(object),
            Query::Stored { index, .. } => &self.points[index],
        };
        Neighbor {
            index,
            distance: dispatch!(simd => self.kernel.distance(simd, point, &self.points[index])),
        }
    }

    fn retain(&mut self, keep: &[bool]) {
        retain(&mut self.points, keep);
        retain(&mut self.entries, keep);
        self.refit();
    }

    fn search(&self, queries: &[Query], nearest: usize) -> Vec<Found> {
        let new = |query: &Query| match query {
            Query::New(object) => self.kernel.point(object),
            Query::Stored { .. } => Vector::default(),
        };
        let new: Vec<_> = queries.iter().map(new).collect();
        let queries: Vec<_> = (queries.iter().zip(&new))
            .map(|(query, point)| match *query {
                Query::New(_) => Asked { point, index: None, before: self.len() },
                Query::Stored { index, before } => {
                    Asked { point: &self.points[index], index: Some(index), before }
                }
            })
            .collect();
        match current() {
            _ if queries.len() <= 2 => {
                dispatch!(simd => self.search_by::<_, 1>(simd, &queries, nearest))
            }
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(simd) => self.search_by::<_, 12>(simd, &queries, nearest),
            _ => dispatch!(simd => self.search_by::<_, 6>(simd, &queries, nearest)),
        }
    }
}
