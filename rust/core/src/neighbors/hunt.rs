//! The screening of a shelf: which of its points may matter to each query.

use std::collections::BinaryHeap;

use fearless_simd::{f32x16, mask32x16};

use super::screen::{Screen, Sketch};
use super::shelf::Shelf;
use super::space::{Found, Neighbor};
use crate::simd::tiles::PANEL;
use crate::simd::*;

/// The coarse screen is given up once it has cost this many panels more than it has saved.
const PATIENCE: usize = 128;

/// One query's search of a shelf.
pub(super) struct Hunt {
    fine: Sketch,
    coarse: Option<Sketch>,
    nearest: usize,
    /// Only members below this count.
    before: usize,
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

/// Starts each hunt afresh, and takes it through `shelf`, from near the member `home` outward.
#[inline(always)]
pub(super) fn through<S: Simd, const N: usize>(
    simd: S,
    screen: &Screen,
    shelf: &Shelf,
    hunts: &mut [Hunt],
    home: usize,
) {
    hunts.iter_mut().for_each(Hunt::begin);
    let before = hunts.iter().map(|hunt| hunt.before).max().unwrap_or(0);
    let shadowed =
        shelf.coarse.len() == shelf.fine.len() && hunts.iter().all(|hunt| hunt.coarse.is_some());
    // Counted in products of words.
    let coarse_cost = hunts.len() * shelf.coarse.depth();
    let mut credit = if shadowed { PATIENCE * coarse_cost } else { 0 };
    let (everyone, mut passed): (Vec<_>, _) = ((0..hunts.len()).collect(), vec![0; hunts.len()]);
    for panel in shelf.outward(home, before) {
        let reaches = f32x16::load_array_ref(simd, &shelf.panels[panel].outer_reaches);
        let (mut near, mut coming) = (&everyone[..], shelf.fine.words(panel.saturating_sub(1)));
        if credit > 0 {
            let mut count = 0;
            for tile in everyone.chunks(N) {
                let sketches = pick(hunts, tile, |hunt| hunt.coarse.as_ref().unwrap_or(&hunt.fine));
                let lowers = shelf.coarse.lowers::<S, N>(simd, screen, panel, sketches);
                for (lowers, &query) in lowers.iter().zip(tile) {
                    passed[count] = query;
                    count += usize::from(hunts[query].admits(*lowers, reaches).any_true());
                }
            }
            credit =
                (credit + (hunts.len() - count) * shelf.fine.depth()).saturating_sub(coarse_cost);
            (near, coming) = (&passed[..count], &[]);
        }
        let mut coming = coming.chunks(shelf.fine.depth().div_ceil(hunts.len().div_ceil(N)));
        for tile in near.chunks(N) {
            prefetch(simd, coming.next().unwrap_or_default());
            let sketches = pick(hunts, tile, |hunt| &hunt.fine);
            let lowers = shelf.fine.lowers::<S, N>(simd, screen, panel, sketches);
            for (lowers, &query) in lowers.iter().zip(tile) {
                let lanes = hunts[query].admits(*lowers, reaches).to_bitmask();
                if lanes != 0 {
                    hunts[query].consider(shelf, panel, &lowers.to_array(), lanes);
                }
            }
        }
    }
}

/// A sketch from each hunt of a tile. A short tile is filled up with its last.
#[inline(always)]
fn pick<'a, const N: usize>(
    hunts: &'a [Hunt],
    tile: &[usize],
    sketch: impl Fn(&Hunt) -> &Sketch,
) -> [&'a Sketch; N] {
    let mut sketches = [sketch(&hunts[tile[0]]); N];
    for place in 1..N {
        sketches[place] = sketch(&hunts[tile[place.min(tile.len() - 1)]]);
    }
    sketches
}

impl Hunt {
    pub fn new(fine: Sketch, coarse: Option<Sketch>, nearest: usize, before: usize) -> Self {
        let (smallest, survivors) = (BinaryHeap::new(), Vec::with_capacity(64));
        Self { fine, coarse, nearest, before, smallest, cutoff: 0.0, survivors }
    }

    fn begin(&mut self) {
        self.smallest.clear();
        self.survivors.clear();
        self.cutoff = if self.nearest == 0 { f32::NEG_INFINITY } else { f32::INFINITY };
    }

    /// The points that may be among the nearest, or have the query within their reach.
    #[inline(always)]
    fn admits<S: Simd>(&self, lowers: f32x16<S>, reaches: f32x16<S>) -> mask32x16<S> {
        lowers.simd_le(reaches.max(self.cutoff))
    }

    /// Keeps the points in `lanes` of a panel, whose levels are at least `lowers`.
    fn consider(&mut self, shelf: &Shelf, panel: usize, lowers: &[f32; PANEL], mut lanes: u64) {
        let (panel, slacks) = (&shelf.panels[panel], shelf.fine.slacks(panel));
        lanes &= (1 << panel.len) - 1;
        while lanes != 0 {
            let lane = lanes.trailing_zeros() as usize;
            lanes &= lanes - 1;
            let (member, lower) = (panel.members[lane], lowers[lane]);
            if member as usize >= self.before {
                return;
            }
            self.survivors.push(Survivor {
                member,
                lower,
                within_inner: lower <= panel.inner_reaches[lane],
                within_outer: lower <= panel.outer_reaches[lane],
            });
            let upper = (lower + 2.0 * (slacks[lane] + self.fine.slack)).abs();
            if upper < self.cutoff {
                if self.smallest.len() == self.nearest {
                    self.smallest.pop();
                }
                self.smallest.push(upper.to_bits());
                if let Some(&largest) =
                    self.smallest.peek().filter(|_| self.smallest.len() == self.nearest)
                {
                    self.cutoff = f32::from_bits(largest);
                }
            }
        }
    }

    /// Sorts the survivors into their lists, with lower bounds for distances.
    pub fn report(&self, screen: &Screen, found: &mut Found) {
        for &Survivor { member, lower, within_inner, within_outer } in &self.survivors {
            let list = match () {
                () if lower <= self.cutoff => &mut found.nearest,
                () if within_inner => &mut found.others,
                () if within_outer => &mut found.unmeasured,
                () => continue,
            };
            if list.is_empty() {
                list.reserve(self.survivors.len());
            }
            list.push(Neighbor { index: member as usize, distance: screen.distance(lower) });
        }
    }
}
