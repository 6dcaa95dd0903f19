//! A row of numbers, stored as its differences from another row of the same length.
//!
//! For every 64 numbers come a word with a bit set for each that differs, and then those numbers.

use fearless_simd::u64x8;

use crate::simd::*;

const RUN: usize = u64::BITS as usize;

/// Appends `row` to `values`, which begin with the other row.
#[simd]
pub(super) fn append<S: Simd>(simd: S, row: &[f64], values: &mut Vec<f64>) {
    for (run, numbers) in row.chunks(RUN).enumerate() {
        let (mut kept, mut count, mut differing) = ([0.0; 2 * RUN + WIDTH], 1, 0);
        let others = &values[run * RUN..];
        for chunk in 0..numbers.len().div_ceil(WIDTH) {
            let own = load_or(simd, numbers, numbers.len(), chunk, 0.0);
            let other = load_or(simd, others, numbers.len(), chunk, 0.0);
            let differs = !own.bitcast::<u64x8<S>>().simd_eq(other.bitcast::<u64x8<S>>());
            own.compress(differs).store_slice(&mut kept[count % (2 * RUN)..][..WIDTH]);
            count += differs.to_bitmask().count_ones() as usize;
            differing |= differs.to_bitmask() << (chunk * WIDTH);
        }
        kept[0] = f64::from_bits(differing);
        values.extend_from_slice(&kept[..count]);
    }
}

/// The row that [`append`] stored from `start` on, or `None` if it is damaged.
#[simd]
pub(super) fn restored<'a, S: Simd>(
    simd: S,
    (values, mut start): (&[f64], usize),
    len: usize,
    row: &'a mut Vector,
) -> Option<&'a [f64]> {
    row.fit(len);
    let mut differing = 0;
    for chunk in row.chunks() {
        if chunk.is_multiple_of(RUN / WIDTH) {
            (differing, start) = (values.get(start)?.to_bits(), start + 1);
        }
        let (count, rest) = ((differing & 0xff).count_ones() as usize, values.get(start..)?);
        let own = load_or(simd, rest, rest.len().min(WIDTH), 0, 0.0);
        let other = load_or(simd, values, len, chunk, 0.0);
        row.set(chunk, own.expand_merge(Mask::from_bitmask(simd, differing & 0xff), other));
        (differing, start) = (differing >> WIDTH, start + count);
    }
    (start <= values.len()).then_some(&row[..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bit_comes_back_and_damage_is_seen() {
        for length in [1, 55, 64, 65, 200] {
            let other: Vec<f64> =
                (0..length).map(|place| [0.0, f64::NAN, 1.0][place % 3]).collect();
            for every in [1, 2, 7, 1000] {
                let number = |place: usize| {
                    if place.is_multiple_of(every) { -other[place] } else { other[place] }
                };
                let (row, mut values): (Vec<f64>, _) =
                    ((0..length).map(number).collect(), other.clone());
                dispatch!(simd => append(simd, &row, &mut values));
                assert_eq!(values.len(), length + length.div_ceil(RUN) + length.div_ceil(every));
                let bits = |row: &[f64]| row.iter().map(|x| x.to_bits()).collect::<Vec<_>>();
                let read = |values: &[f64]| {
                    let space = &mut Vector::default();
                    dispatch!(simd => restored(simd, (values, length), length, space)).map(bits)
                };
                assert_eq!(read(&values), Some(bits(&row)));
                assert_eq!(read(&values[..values.len() - 1]), None);
            }
        }
    }
}
