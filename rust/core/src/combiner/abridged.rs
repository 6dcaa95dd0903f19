//! A row of numbers, stored as its differences from another row of the same length.
//!
//! For every 64 numbers come a word with a bit set for each that differs, and then those numbers.

const RUN: usize = u64::BITS as usize;

/// Appends `row` to `values`, which begin with the other row.
#[inline(always)]
pub(super) fn append(row: &[f64], values: &mut Vec<f64>) {
    let mut kept = [0.0; 2 * RUN];
    for (run, numbers) in row.chunks(RUN).enumerate() {
        let (mut differing, mut count) = (0, 1);
        for (place, (&number, other)) in numbers.iter().zip(&values[run * RUN..]).enumerate() {
            let differs = number.to_bits() != other.to_bits();
            kept[count % (2 * RUN)] = number;
            count += usize::from(differs);
            differing |= u64::from(differs) << place;
        }
        kept[0] = f64::from_bits(differing);
        values.extend_from_slice(&kept[..count]);
    }
}

/// The row that [`append`] stored, or `None` if it is damaged.
#[inline(always)]
pub(super) fn restored<'a>(
    stored: &[f64],
    other: &[f64],
    row: &'a mut Vec<f64>,
) -> Option<&'a [f64]> {
    row.clear();
    row.extend_from_slice(other);
    let mut stored = stored.iter();
    for numbers in row.chunks_mut(RUN) {
        let mut differing = stored.next()?.to_bits();
        while differing != 0 {
            *numbers.get_mut(differing.trailing_zeros() as usize)? = *stored.next()?;
            differing &= differing - 1;
        }
    }
    stored.next().is_none().then_some(row)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bit_comes_back_and_damage_is_seen() {
        for length in [1, 55, 64, 65, 200] {
            let other: Vec<f64> = (0..length).map(|place| [0.0, f64::NAN, 1.0][place % 3]).collect();
            for every in [1, 2, 7, 1000] {
                let number = |place: usize| if place % every == 0 { -other[place] } else { other[place] };
                let (row, mut values): (Vec<f64>, _) = ((0..length).map(number).collect(), other.clone());
                append(&row, &mut values);
                let (stored, space) = (&values[length..], &mut Vec::new());
                assert_eq!(stored.len(), length.div_ceil(RUN) + length.div_ceil(every));
                let found = restored(stored, &other, space).expect("a row");
                assert!(found.iter().map(|x| x.to_bits()).eq(row.iter().map(|x| x.to_bits())));
                assert!(restored(&stored[..stored.len() - 1], &other, space).is_none());
            }
        }
    }
}
