//! Medians and interquartile means of a few numbers.
//!
//! A value's rank is the number of smaller values. Counting them in vector lanes takes no branch,
//! and gives equal values one rank, so that the order of the columns cannot matter.

use crate::simd::*;

/// Past this many values, sorting is quicker than counting.
const MOST_COUNTED: usize = 128;
/// The share of the weight that an interquartile mean leaves out at each end.
const TRIMMED: f64 = 0.25;

/// One value's weight in each of several weightings, which are trimmed side by side.
pub type Masses = [f64; 4];

/// Values and their ranks, both padded to whole vectors.
#[derive(Clone, Default)]
pub struct Ranked {
    len: usize,
    values: Vec<[f64; WIDTH]>,
    ranks: Vec<[f64; WIDTH]>,
    sorted: Vec<f64>,
    by_rank: Vec<Masses>,
}

impl Ranked {
    /// Takes `values[index]` for each of `indices`, which are in order, and then `extra`.
    #[inline(always)]
    pub fn gather<S: Simd>(
        &mut self,
        simd: S,
        values: &Vector,
        indices: &[u32],
        extra: Option<f64>,
    ) {
        self.len = indices.len() + usize::from(extra.is_some());
        self.values.resize(self.len.div_ceil(WIDTH), [0.0; WIDTH]);
        self.ranks.resize(self.values.len(), [0.0; WIDTH]);
        if indices.len() == values.len() {
            // Whole vectors: a load stalls on the single numbers that were just stored.
            for (chunk, slots) in self.values.iter_mut().enumerate() {
                let mut lanes = load_or(simd, values.padded(), values.len(), chunk, f64::INFINITY);
                if let Some(extra) = extra.filter(|_| chunk == values.len() / WIDTH) {
                    let place = Mask::from_bitmask(simd, 1 << (values.len() % WIDTH));
                    lanes = place.select(splat(simd, extra), lanes);
                }
                lanes.store_array(slots);
            }
            return self.rank(simd);
        }
        if let Some(last) = self.values.last_mut() {
            *last = [f64::INFINITY; WIDTH];
        }
        let slots = self.values.as_flattened_mut();
        for (slot, &index) in slots.iter_mut().zip(indices) {
            *slot = values[index as usize];
        }
        if let Some(extra) = extra {
            slots[indices.len()] = extra;
        }
        self.rank(simd);
    }

    /// Replaces each value by its distance from `centre`.
    #[inline(always)]
    pub fn fold<S: Simd>(&mut self, simd: S, centre: f64) {
        for chunk in &mut self.values {
            (Lanes::load_array_ref(simd, chunk) - centre).abs().store_array(chunk);
        }
        self.rank(simd);
    }

    #[inline(always)]
    fn rank<S: Simd>(&mut self, simd: S) {
        if self.len > MOST_COUNTED {
            return self.rank_by_sorting();
        }
        let others = &self.values.as_flattened()[..self.len];
        let (zero, one) = (splat(simd, 0.0), splat(simd, 1.0));
        for (values, ranks) in self.values.iter().zip(&mut self.ranks) {
            let values = Lanes::load_array_ref(simd, values);
            // Two counts, as one would wait on its own additions.
            let (mut even, mut odd) = (zero, zero);
            let (pairs, rest) = others.as_chunks::<2>();
            for &[first, second] in pairs {
                even += values.simd_gt(first).select(one, zero);
                odd += values.simd_gt(second).select(one, zero);
            }
            for &other in rest {
                even += values.simd_gt(other).select(one, zero);
            }
            (even + odd).store_array(ranks);
        }
    }

    fn rank_by_sorting(&mut self) {
        let values = self.values.as_flattened();
        self.sorted.clear();
        self.sorted.extend(&values[..self.len]);
        self.sorted.sort_unstable_by(f64::total_cmp);
        for (rank, value) in self.ranks.as_flattened_mut().iter_mut().zip(values) {
            *rank = self.sorted.partition_point(|other| other < value) as f64;
        }
    }

    #[inline(always)]
    fn nth<S: Simd>(&self, simd: S, place: usize) -> f64 {
        let mut found = splat(simd, f64::NEG_INFINITY);
        for (values, ranks) in self.values.iter().zip(&self.ranks) {
            let early = Lanes::load_array_ref(simd, ranks).simd_le(place as f64);
            found = early.select(found.max(Lanes::load_array_ref(simd, values)), found);
        }
        found.reduce_max()
    }

    /// Of at least one value.
    #[inline(always)]
    pub fn median<S: Simd>(&self, simd: S) -> f64 {
        let high = self.nth(simd, self.len / 2);
        if self.len % 2 == 1 { high } else { self.nth(simd, self.len / 2 - 1).midpoint(high) }
    }

    /// The interquartile mean under each weighting of `masses`, which each sum to 1. Equal values
    /// share the weight that is left to them, and `each` is told every value's new weights.
    #[inline(always)]
    pub fn trim(&mut self, masses: &[Masses], mut each: impl FnMut(usize, Masses)) -> Masses {
        let ranks = &self.ranks.as_flattened()[..self.len];
        self.by_rank.clear();
        self.by_rank.resize(self.len, [0.0; 4]);
        for (&rank, mass) in ranks.iter().zip(masses) {
            let sum = &mut self.by_rank[rank as u32 as usize];
            *sum = std::array::from_fn(|set| sum[set] + mass[set]);
        }
        let (mut below, mut start) = ([0.0; 4], [TRIMMED; 4]);
        for mass in &mut self.by_rank {
            below = std::array::from_fn(|set| below[set] + mass[set]);
            let end = below.map(|below: f64| below.clamp(TRIMMED, 1.0 - TRIMMED));
            *mass = std::array::from_fn(|set| {
                (end[set] - start[set]) / (mass[set] * (1.0 - 2.0 * TRIMMED) + f64::MIN_POSITIVE)
            });
            start = end;
        }
        let mut means = [0.0; 4];
        let values = self.values.as_flattened();
        for (index, ((&rank, mass), value)) in ranks.iter().zip(masses).zip(values).enumerate() {
            let kept = self.by_rank[rank as u32 as usize];
            let weights: Masses = std::array::from_fn(|set| mass[set] * kept[set]);
            means = std::array::from_fn(|set| means[set] + weights[set] * value);
            each(index, weights);
        }
        means
    }
}
