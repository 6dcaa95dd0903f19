//! Exact search among points: screen every pair, then measure the few that are left.

use std::collections::BinaryHeap;

use fearless_simd::f32x16;

use super::metric::{Kernel, Metric};
use super::screen::{Screen, Sketch};
use super::space::{Found, Neighbor, Query, Reach, Space, retain};
use crate::simd::tiles::{PANEL, Words};
use crate::simd::*;

/// How many points are on their way from memory while one is measured.
const AHEAD: usize = 4;

#[derive(Clone, Default)]
#[repr(C, align(64))]
struct Panel {
    bases: [f32; PANEL],
    units: [f32; PANEL],
    outer_reaches: [f32; PANEL],
    inner_reaches: [f32; PANEL],
    slacks: [f32; PANEL],
    members: [u32; PANEL],
    len: usize,
}

/// The sketches of one group's points.
#[derive(Clone, Default)]
struct Shelf {
    panels: Vec<Panel>,
    /// Panel after panel.
    words: Vec<Words>,
}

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

/// One query's search of one shelf.
#[derive(Default)]
struct Hunt {
    /// The smallest upper bounds so far, as bits, which order like the numbers.
    smallest: BinaryHeap<u32>,
    /// No point with a lower bound above this is among the nearest.
    cutoff: f32,
    survivors: Vec<Survivor>,
}

struct Survivor {
    member: u32,
    lower: f32,
    within_inner: bool,
    within_outer: bool,
}

impl Hunt {
    fn begin(&mut self, nearest: usize) {
        self.smallest.clear();
        self.survivors.clear();
        self.cutoff = if nearest == 0 { f32::NEG_INFINITY } else { f32::INFINITY };
    }

    fn consider(
        &mut self,
        panel: &Panel,
        lowers: &[f32; PANEL],
        mut lanes: u64,
        query: (&Sketch, usize),
        nearest: usize,
    ) {
        let (sketch, before) = query;
        lanes &= (1 << panel.len) - 1;
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            lanes &= lanes - 1;
            let (member, lower) = (panel.members[lane], lowers[lane]);
            if member as usize >= before {
                return;
            }
            self.survivors.push(Survivor {
                member,
                lower,
                within_inner: lower <= panel.inner_reaches[lane],
                within_outer: lower <= panel.outer_reaches[lane],
            });
            let upper = (lower + 2.0 * (panel.slacks[lane] + sketch.slack)).abs();
            if upper < self.cutoff {
                if self.smallest.len() == nearest {
                    self.smallest.pop();
                }
                self.smallest.push(upper.to_bits());
                if let Some(&largest) =
                    self.smallest.peek().filter(|_| self.smallest.len() == nearest)
                {
                    self.cutoff = f32::from_bits(largest);
                }
            }
        }
    }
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

    fn shelve(&mut self, index: usize) {
        self.screen.note_categories(&self.points[index]);
        let (sketch, entry) = (self.screen.sketch(&self.points[index]), &mut self.entries[index]);
        if entry.group >= self.shelves.len() {
            self.shelves.resize_with(entry.group + 1, Shelf::default);
        }
        let shelf = &mut self.shelves[entry.group];
        if shelf.panels.last().is_none_or(|panel| panel.len == PANEL) {
            shelf.panels.push(Panel::default());
            shelf.words.resize(shelf.panels.len() * sketch.words.len(), Words::default());
        }
        let last = shelf.panels.len() - 1;
        let panel = &mut shelf.panels[last];
        let lane = panel.len;
        entry.position = last * PANEL + lane;
        (panel.bases[lane], panel.units[lane], panel.slacks[lane]) =
            (sketch.base, sketch.unit, sketch.slack);
        panel.members[lane] = index as u32;
        panel.len += 1;
        for (words, word) in shelf.words[last * sketch.words.len()..].iter_mut().zip(sketch.words) {
            words.0[lane] = word;
        }
        self.set_reach(index, self.entries[index].reach);
    }

    fn refit(&mut self) {
        self.screen = Screen::fitted(&self.kernel, self.width, &self.points);
        self.fitted_at = self.points.len();
        for shelf in &mut self.shelves {
            shelf.panels.clear();
            shelf.words.clear();
        }
        (0..self.points.len()).for_each(|index| self.shelve(index));
    }

    /// Takes the queries `N` at a time: as many as keep their sums in registers.
    #[simd]
    fn search_by<S: Simd, const N: usize>(
        &self,
        simd: S,
        queries: &[(&Vector, usize)],
        nearest: usize,
    ) -> Vec<Found> {
        let sketches: Vec<_> = queries.iter().map(|(point, _)| self.screen.sketch(point)).collect();
        let depth = self.screen.depth();
        let mut tiles = vec![[0; N]; queries.len().div_ceil(N) * depth];
        for (query, sketch) in sketches.iter().enumerate() {
            for (values, &value) in tiles[query / N * depth..].iter_mut().zip(&sketch.words) {
                values[query % N] = value;
            }
        }
        let mut found: Vec<_> = queries.iter().map(|_| Found::with_room()).collect();
        let mut hunts: Vec<_> = queries.iter().map(|_| Hunt::default()).collect();
        for shelf in &self.shelves {
            hunts.iter_mut().for_each(|hunt| hunt.begin(nearest));
            // Newest first: in data that drifts, that finds a tight cutoff at once.
            for (number, panel) in shelf.panels.iter().enumerate().rev() {
                let words = &shelf.words[number * depth..][..depth];
                let coming = &shelf.words[number.saturating_sub(1) * depth..][..depth];
                let mut coming = coming.chunks(depth.div_ceil(queries.len().div_ceil(N)));
                let [bases, units, reaches] = [&panel.bases, &panel.units, &panel.outer_reaches]
                    .map(
                        #[inline(always)]
                        |values| f32x16::load_array_ref(simd, values),
                    );
                for (tile, values) in tiles.chunks(depth).enumerate() {
                    prefetch(simd, coming.next().unwrap_or_default());
                    let sums = self.screen.tile(simd, values, words);
                    for (query, sum) in (tile * N..queries.len()).zip(sums) {
                        let (hunt, sketch) = (&mut hunts[query], &sketches[query]);
                        let lowers = sum.mul_add(units * sketch.unit, bases + sketch.base);
                        let lanes = lowers.simd_le(reaches.max(hunt.cutoff)).to_bitmask();
                        if lanes != 0 {
                            hunt.consider(
                                panel,
                                &lowers.to_array(),
                                lanes,
                                (sketch, queries[query].1),
                                nearest,
                            );
                        }
                    }
                }
            }
            for (hunt, found) in hunts.iter().zip(&mut found) {
                for &Survivor { member, lower, within_inner, within_outer } in &hunt.survivors {
                    let list = match () {
                        () if lower <= hunt.cutoff => &mut found.nearest,
                        () if within_inner => &mut found.others,
                        () if within_outer => &mut found.unmeasured,
                        () => continue,
                    };
                    list.push(Neighbor {
                        index: member as usize,
                        distance: self.screen.distance(lower),
                    });
                }
            }
        }
        for (found, (point, _)) in found.iter_mut().zip(queries) {
            for list in [&mut found.nearest, &mut found.others] {
                for position in 0..list.len() + AHEAD {
                    if let Some(coming) = list.get(position) {
                        prefetch(simd, &self.points[coming.index]);
                    }
                    if let Some(neighbor) = position.checked_sub(AHEAD).map(|due| &mut list[due]) {
                        neighbor.distance =
                            self.kernel.distance(simd, point, &self.points[neighbor.index]);
                    }
                }
            }
        }
        found
    }
}

impl Space for Index {
    fn len(&self) -> usize {
        self.points.len()
    }

    fn push(&mut self, object: &[f64], group: usize) {
        self.points.push(self.kernel.point(object));
        self.entries.push(Entry {
            group,
            position: 0,
            reach: Reach { inner: 0.0, outer: f64::INFINITY },
        });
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
                Query::New(_) => (point, self.len()),
                Query::Stored { index, before } => (&self.points[index], before),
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
