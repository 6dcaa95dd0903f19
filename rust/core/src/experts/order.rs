//! Medians and interquartile means of a few numbers.
//!
//! A value's rank is the number of smaller values. Counting them in vector lanes takes no branch,
//! and gives equal values one rank, so that the order of the columns cannot matter.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{f64x2, i64x8};

use crate::simd::*;

/// Past this many values, sorting is quicker than counting.
const MOST_COUNTED: usize = 128;
/// The share of the weight that an interquartile mean leaves out at each end.
const TRIMMED: f64 = 0.25;

/// One value's weight in each of two weightings, which are trimmed side by side.
pub type Masses = [f64; 2];

/// Lists the places of the positive `values`, and says whether there are any.
#[inline(always)]
pub fn list_positive<S: Simd>(
    simd: S,
    values: &Padded<impl Storage>,
    places: &mut Vec<u32>,
) -> bool {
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
pub struct Ranked<C> {
    len: usize,
    values: C,
    /// The bits of whole numbers.
    ranks: C,
    sorted: Vec<f64>,
    by_rank: Vec<Rank>,
}

/// The values of one rank, in an interquartile mean.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Rank {
    mass: Masses,
    /// Their weight in the mean. Until that is known, it holds their value.
    kept: Masses,
}

impl<C: Storage> Ranked<C> {
    /// Takes `values[index]` for each of `indices`, which are in order.
    #[inline(always)]
    pub fn gather<S: Simd>(&mut self, simd: S, values: &Padded<impl Storage>, indices: &[u32]) {
        self.len = indices.len();
        self.values.make_room(self.len);
        let slots = self.values.as_mut();
        if indices.len() == values.len() {
            // Whole vectors: a load stalls on the single numbers that were just stored.
            for (chunk, slots) in slots.iter_mut().enumerate() {
                load_or(simd, values.padded(), values.len(), chunk, f64::INFINITY)
                    .store_array(&mut slots.0);
            }
            return self.rank(simd);
        }
        slots[self.len / WIDTH..].fill(Chunk([f64::INFINITY; WIDTH]));
        for (slot, &index) in cast_slice_mut::<_, f64>(slots).iter_mut().zip(indices) {
            *slot = values[index as usize];
        }
        self.rank(simd);
    }

    /// Takes the distances of `other`'s values from `centre`.
    #[inline(always)]
    pub fn fold<S: Simd>(&mut self, simd: S, other: &Self, centre: f64) {
        self.len = other.len;
        self.values.make_room(self.len);
        for (chunk, values) in self.values.as_mut().iter_mut().zip(other.values.as_ref()) {
            (load(simd, &values.0) - centre).abs().store_array(&mut chunk.0);
        }
        self.rank(simd);
    }

    /// A loop over just one vector's values unrolls. Padding changes no result.
    #[inline(always)]
    fn span(&self) -> usize {
        if C::CAPACITY == Some(WIDTH) { WIDTH } else { self.len }
    }

    #[inline(always)]
    fn rank<S: Simd>(&mut self, simd: S) {
        self.ranks.make_room(self.len);
        if C::CAPACITY.is_none() && self.len > MOST_COUNTED {
            return self.rank_by_sorting();
        }
        // Three vectors at a time, so that a short list takes one pass.
        let others = &cast_slice(self.values.as_ref())[..self.span()];
        for (values, ranks) in self.values.as_ref().chunks(3).zip(self.ranks.as_mut().chunks_mut(3))
        {
            match values {
                [a, b, c] => count_below(simd, [a, b, c], others, ranks),
                [a, b] => count_below(simd, [a, b], others, ranks),
                _ => count_below(simd, [&values[0]], others, ranks),
            }
        }
    }

    fn rank_by_sorting(&mut self) {
        let values: &[f64] = cast_slice(self.values.as_ref());
        self.sorted.clear();
        self.sorted.extend(&values[..self.len]);
        self.sorted.sort_unstable_by(f64::total_cmp);
        for (rank, value) in cast_slice_mut::<_, u64>(self.ranks.as_mut()).iter_mut().zip(values) {
            *rank = self.sorted.partition_point(|other| other < value) as u64;
        }
    }

    #[inline(always)]
    fn ranks(&self) -> &[u64] {
        cast_slice(self.ranks.as_ref())
    }

    /// Of at least one value. If their number is even, a `voter` counts as one more.
    #[inline(always)]
    pub fn median<S: Simd>(&self, simd: S, voter: Option<f64>) -> f64 {
        let none = splat(simd, f64::NEG_INFINITY);
        let (places, mut middles) = ([self.len.saturating_sub(1) / 2, self.len / 2], [none; 2]);
        for (values, ranks) in self.values.as_ref().iter().zip(self.ranks.as_ref()) {
            let ranks: i64x8<S> = load(simd, &ranks.0).bitcast();
            for side in 0..2 {
                let early = ranks.simd_le(places[side] as i64);
                middles[side] = middles[side].max(early.select(load(simd, &values.0), none));
            }
        }
        let (low, high) = (middles[0].reduce_max(), middles[1].reduce_max());
        match voter {
            _ if self.len % 2 == 1 => high,
            Some(voter) => voter.max(low).min(high),
            None => low.midpoint(high),
        }
    }

    /// The interquartile mean under each weighting of `masses`, which each sum to 1.
    #[inline(always)]
    pub fn trim<S: Simd>(&mut self, simd: S, masses: impl Iterator<Item = Masses>) -> Masses {
        let span = self.span();
        self.by_rank.resize(span, Rank::default());
        let by_rank = &mut self.by_rank[..span];
        by_rank.fill(Rank::default());
        let values = cast_slice::<_, f64>(self.values.as_ref()).iter().zip(masses);
        for (&rank, (&value, mass)) in cast_slice::<_, u64>(self.ranks.as_ref()).iter().zip(values)
        {
            let rank = &mut by_rank[rank as usize];
            (two(simd, &rank.mass) + two(simd, &mass)).store_array(&mut rank.mass);
            rank.kept = [value; 2];
        }
        let (mut below, mut start) = (f64x2::splat(simd, 0.0), f64x2::splat(simd, TRIMMED));
        let mut means = below;
        for rank in by_rank {
            below += two(simd, &rank.mass);
            let end = below.max(TRIMMED).min(1.0 - TRIMMED);
            let kept = (end - start) * (1.0 - 2.0 * TRIMMED).recip();
            means += kept * two(simd, &rank.kept);
            kept.store_array(&mut rank.kept);
            start = end;
        }
        means.to_array()
    }

    /// Adds what [`Self::trim`] multiplied each value's weights by. Equal values share alike.
    #[inline(always)]
    pub fn add_factors<S: Simd>(&self, simd: S, factors: &mut [Masses]) {
        for (&rank, sum) in self.ranks().iter().zip(factors) {
            let Rank { mass, kept } = &self.by_rank[rank as usize];
            let factor = two(simd, kept) / (two(simd, mass) + f64::MIN_POSITIVE);
            (two(simd, sum) + factor).store_array(sum);
        }
    }
}

#[inline(always)]
fn two<S: Simd>(simd: S, values: &Masses) -> f64x2<S> {
    f64x2::load_array_ref(simd, values)
}

#[inline(always)]
fn count_below<S: Simd, const N: usize>(
    simd: S,
    values: [&Chunk; N],
    others: &[f64],
    ranks: &mut [Chunk],
) {
    let mut counts = [i64x8::splat(simd, 0); N];
    // Chosen as doubles, -1 and 0 compile to the comparison's own result.
    let (minus_one, zero) = (splat(simd, f64::from_bits(u64::MAX)), splat(simd, 0.0));
    for &other in others {
        for n in 0..N {
            counts[n] += load(simd, &values[n].0)
                .simd_gt(other)
                .select(minus_one, zero)
                .bitcast::<i64x8<S>>();
        }
    }
    for n in 0..N {
        (-counts[n]).bitcast::<Lanes<S>>().store_array(&mut ranks[n].0);
    }
}
