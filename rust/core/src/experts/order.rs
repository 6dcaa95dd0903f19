//! Medians and interquartile means of a few numbers.
//!
//! A value's rank is the number of smaller values. Counting them in vector lanes takes no branch,
//! and gives equal values one rank, so that the order of the columns cannot matter.

use fearless_simd::{f64x4, i64x8};

use crate::simd::*;

/// Past this many values, sorting is quicker than counting.
const MOST_COUNTED: usize = 128;
/// The share of the weight that an interquartile mean leaves out at each end.
const TRIMMED: f64 = 0.25;

/// One value's weight in each of several weightings, which are trimmed side by side.
pub type Masses = [f64; 4];

/// Lists the places of the positive `values`, and says whether there are any.
#[inline(always)]
pub fn list_positive<S: Simd>(simd: S, values: &Vector, places: &mut Vec<u32>) -> bool {
    let counts = values.chunks().map(
        #[inline(always)]
        |chunk| values.get(simd, chunk).simd_gt(0.0).to_bitmask().count_ones() as usize,
    );
    let count: usize = counts.sum();
    if count < values.len() || places.len() != count {
        places.resize(values.len(), 0);
        let mut listed = 0;
        for (place, &value) in values.iter().enumerate() {
            places[listed] = place as u32;
            listed += usize::from(value > 0.0);
        }
        places.truncate(listed);
    }
    count > 0
}

/// Values and their ranks, both padded to whole vectors.
#[derive(Clone, Default)]
pub struct Ranked {
    len: usize,
    values: Vec<[f64; WIDTH]>,
    ranks: Vec<[i64; WIDTH]>,
    sorted: Vec<f64>,
    by_rank: Vec<Rank>,
}

/// The values of one rank, in an interquartile mean.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Rank {
    mass: Masses,
    /// Their weight in the mean. Until that is known, it holds their value.
    kept: Masses,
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

    /// Takes the distances of `other`'s values from `centre`.
    #[inline(always)]
    pub fn fold<S: Simd>(&mut self, simd: S, other: &Self, centre: f64) {
        self.len = other.len;
        self.values.resize(other.values.len(), [0.0; WIDTH]);
        for (chunk, values) in self.values.iter_mut().zip(&other.values) {
            (load(simd, values) - centre).abs().store_array(chunk);
        }
        self.rank(simd);
    }

    #[inline(always)]
    fn rank<S: Simd>(&mut self, simd: S) {
        self.ranks.resize(self.values.len(), [0; WIDTH]);
        if self.len > MOST_COUNTED {
            return self.rank_by_sorting();
        }
        // Three vectors at a time, so that a short list takes one pass.
        let others = &self.values.as_flattened()[..self.len];
        for (values, ranks) in self.values.chunks(3).zip(self.ranks.chunks_mut(3)) {
            match *values {
                [a, b, c] => count_below(simd, [a, b, c], others, ranks),
                [a, b] => count_below(simd, [a, b], others, ranks),
                _ => count_below(simd, [values[0]], others, ranks),
            }
        }
    }

    fn rank_by_sorting(&mut self) {
        let values = self.values.as_flattened();
        self.sorted.clear();
        self.sorted.extend(&values[..self.len]);
        self.sorted.sort_unstable_by(f64::total_cmp);
        for (rank, value) in self.ranks.as_flattened_mut().iter_mut().zip(values) {
            *rank = self.sorted.partition_point(|other| other < value) as i64;
        }
    }

    #[inline(always)]
    fn nth<S: Simd>(&self, simd: S, place: usize) -> f64 {
        let mut found = splat(simd, f64::NEG_INFINITY);
        for (values, ranks) in self.values.iter().zip(&self.ranks) {
            let early = i64x8::load_array_ref(simd, ranks).simd_le(place as i64);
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

    /// The interquartile mean under each weighting of `masses`, which each sum to 1. A value past
    /// their end has no weight.
    #[inline(always)]
    pub fn trim<S: Simd>(&mut self, simd: S, masses: &[Masses]) -> Masses {
        self.by_rank.clear();
        self.by_rank.resize(self.len, Rank::default());
        let values = self.values.as_flattened().iter().zip(masses);
        for (&rank, (&value, mass)) in self.ranks.as_flattened().iter().zip(values) {
            let rank = &mut self.by_rank[rank as usize];
            (four(simd, &rank.mass) + four(simd, mass)).store_array(&mut rank.mass);
            rank.kept = [value; 4];
        }
        let (mut below, mut start) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, TRIMMED));
        let mut means = below;
        for rank in &mut self.by_rank {
            below += four(simd, &rank.mass);
            let end = below.max(TRIMMED).min(1.0 - TRIMMED);
            let kept = (end - start) * (1.0 - 2.0 * TRIMMED).recip();
            means += kept * four(simd, &rank.kept);
            kept.store_array(&mut rank.kept);
            start = end;
        }
        means.to_array()
    }

    /// Adds what [`Self::trim`] multiplied each value's weights by. Equal values share alike.
    #[inline(always)]
    pub fn add_factors<S: Simd>(&self, simd: S, factors: &mut [Masses]) {
        for (&rank, sum) in self.ranks.as_flattened().iter().zip(factors) {
            let Rank { mass, kept } = &self.by_rank[rank as usize];
            let factor = four(simd, kept) / (four(simd, mass) + f64::MIN_POSITIVE);
            (four(simd, sum) + factor).store_array(sum);
        }
    }
}

#[inline(always)]
fn four<S: Simd>(simd: S, values: &Masses) -> f64x4<S> {
    f64x4::load_array_ref(simd, values)
}

#[inline(always)]
fn count_below<S: Simd, const N: usize>(
    simd: S,
    values: [[f64; WIDTH]; N],
    others: &[f64],
    ranks: &mut [[i64; WIDTH]],
) {
    // Chosen as doubles, -1 and 0 compile to the comparison's own result.
    let (minus_one, zero) = (splat(simd, f64::from_bits(u64::MAX)), splat(simd, 0.0));
    let mut counts = [i64x8::splat(simd, 0); N];
    for &other in others {
        for n in 0..N {
            counts[n] -=
                load(simd, &values[n]).simd_gt(other).select(minus_one, zero).bitcast::<i64x8<S>>();
        }
    }
    for n in 0..N {
        counts[n].store_array(&mut ranks[n]);
    }
}
