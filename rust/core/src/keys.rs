//! Telling rows apart by columns of whole numbers, and putting them in order.

use foldhash::HashMap;

use crate::Result;
use crate::error::ensure;

/// A table with a place for every code may have this many places for each row.
const PLACES: u64 = 2;

/// A column of whole numbers. Times are their ticks.
#[derive(Clone, Copy)]
pub enum Key<'a> {
    Wide(&'a [i64]),
    Narrow(&'a [u32]),
}

impl Key<'_> {
    pub fn rows(self) -> usize {
        match self {
            Self::Wide(values) => values.len(),
            Self::Narrow(values) => values.len(),
        }
    }
}

/// A number below `size` for each row. Equal keys have equal codes, and smaller keys smaller ones.
struct Codes<'a> {
    codes: &'a mut [i64],
    size: u64,
}

impl<'a> Codes<'a> {
    /// `codes` is working space, with a place for each row.
    fn of(keys: &[Key], codes: &'a mut [i64]) -> Result<Self> {
        let rows = codes.len();
        ensure!(keys.iter().all(|key| key.rows() == rows), "the keys differ in length");
        ensure!(rows < 1 << 30, "there are more than {} rows", (1 << 30) - 1);
        codes.fill(0);
        let mut joint = Self { codes, size: 1 };
        for key in keys {
            match key {
                Key::Wide(values) => joint.refine(values),
                Key::Narrow(values) => joint.refine(values),
            }
        }
        Ok(joint)
    }

    fn refine<T: Copy + Into<i64>>(&mut self, values: &[T]) {
        if values.is_empty() {
            return;
        }
        let values = values.iter().map(|&value| value.into());
        let ends = |(low, high): (i64, i64), value: i64| (low.min(value), high.max(value));
        let (low, high) = values.clone().fold((i64::MAX, i64::MIN), ends);
        let (span, rows) = (high.abs_diff(low), self.codes.len() as u64);
        if span < rows {
            self.append(span + 1, values.map(|value| value.wrapping_sub(low)));
        } else if let Some(step) = common_step(values.clone(), low, span, rows) {
            let inverse = 1.0 / step as f64;
            self.append(
                span / step + 1,
                values.map(|value| steps_in(value.wrapping_sub(low), inverse)),
            );
        } else if values.clone().is_sorted() {
            let ranks = values.scan((low, 0), |(last, rank), value| {
                *rank += i64::from(std::mem::replace(last, value) != value);
                Some(*rank)
            });
            self.append(ranks.clone().last().map_or(1, |last| last as u64 + 1), ranks);
        } else {
            let ranks = ranks(values.clone());
            self.append(
                ranks.len() as u64,
                remembering(values, |value| ranks.get(&value).copied()),
            );
        }
    }

    fn append(&mut self, size: u64, codes: impl Iterator<Item = i64>) {
        if self.size.saturating_mul(size) >= 1 << 62 {
            self.close_gaps();
        }
        self.size *= size;
        for (joint, code) in self.codes.iter_mut().zip(codes) {
            // Another thread can write to a key after its ends were taken.
            *joint = *joint * size as i64 + code.clamp(0, size as i64 - 1);
        }
    }

    fn close_gaps(&mut self) {
        let ranks = ranks(self.codes.iter().copied());
        self.codes.iter_mut().for_each(|code| *code = ranks[code]);
        self.size = ranks.len() as u64;
    }

    fn most_places(&self) -> u64 {
        PLACES * self.codes.len().max(1) as u64
    }
}

/// The longest step on whose grid all the values lie, as times do, if it takes fewer than `most`
/// to `span` them. `low` is the least value.
fn common_step(values: impl Iterator<Item = i64>, low: i64, span: u64, most: u64) -> Option<u64> {
    let mut step = i64::try_from(span).ok()?;
    let mut inverse = 1.0 / step as f64;
    for distance in values.map(|value| value.wrapping_sub(low)) {
        if steps_in(distance, inverse).wrapping_mul(step) != distance {
            let mut other = distance;
            while other != 0 {
                (step, other) = (other, step.wrapping_rem(other));
            }
            inverse = 1.0 / step as f64;
            if step <= 0 || span / step as u64 >= most {
                return None;
            }
        }
    }
    (step > 0).then_some(step as u64)
}

/// The nearest whole number of steps. There are too few for rounding to matter.
#[inline(always)]
fn steps_in(distance: i64, inverse: f64) -> i64 {
    (distance as f64 * inverse + 0.5) as i64
}

/// Each distinct value's place among them.
fn ranks(values: impl Iterator<Item = i64>) -> HashMap<i64, i64> {
    let mut ranks = HashMap::default();
    remembering(values, |value| ranks.insert(value, 0)).for_each(drop);
    let mut sorted: Vec<i64> = ranks.keys().copied().collect();
    sorted.sort_unstable();
    ranks.extend(sorted.into_iter().zip(0..));
    ranks
}

/// `look_up` of each value, called once for a run of equal ones.
fn remembering(
    values: impl Iterator<Item = i64>,
    mut look_up: impl FnMut(i64) -> Option<i64>,
) -> impl Iterator<Item = i64> {
    let mut last = None;
    values.map(move |value| match last {
        Some((same, found)) if same == value => found,
        _ => last.insert((value, look_up(value).unwrap_or(0))).1,
    })
}

/// Numbers the distinct combinations of the keys in order of first sight. Writes each row's
/// number, and gives the first row of each.
pub fn distinct(keys: &[Key], numbers: &mut [i64]) -> Result<Vec<i64>> {
    let (joint, mut firsts) = (Codes::of(keys, numbers)?, Vec::new());
    let mut next = |row: usize| {
        firsts.push(row as i64);
        firsts.len() as u32
    };
    if joint.size <= joint.most_places() {
        // Counted from 1, since fresh zeros cost nothing until they are touched.
        let mut known = vec![0; joint.size as usize];
        for (row, code) in joint.codes.iter_mut().enumerate() {
            let number = &mut known[*code as usize];
            if *number == 0 {
                *number = next(row);
            }
            *code = i64::from(*number) - 1;
        }
    } else {
        let mut known = HashMap::default();
        for (row, code) in joint.codes.iter_mut().enumerate() {
            *code = i64::from(*known.entry(*code).or_insert_with(|| next(row))) - 1;
        }
    }
    Ok(firsts)
}

/// Writes the rows in order of the first key, then of the second, and so on. Ties keep their order.
/// `codes` is working space.
pub fn order(keys: &[Key], codes: &mut [i64], rows: &mut [usize]) -> Result<()> {
    ensure!(codes.len() == rows.len(), "the keys differ in length");
    let joint = Codes::of(keys, codes)?;
    // One pass deals the rows out by the codes' leading bits, and leaves little to compare.
    let shift = (joint.size / (joint.most_places() / 16).max(1)).next_power_of_two().ilog2();
    let mut ends = vec![0u32; (joint.size >> shift) as usize + 2];
    codes.iter().for_each(|&code| ends[(code >> shift) as usize + 1] += 1);
    for bucket in 1..ends.len() {
        ends[bucket] += ends[bucket - 1];
    }
    for (row, &code) in codes.iter().enumerate() {
        let end = &mut ends[(code >> shift) as usize];
        rows[*end as usize] = row;
        *end += 1;
    }
    let mut start = 0;
    for &end in ends.iter().filter(|_| shift > 0) {
        rows[start..end as usize].sort_by_key(|&row| codes[row]);
        start = end as usize;
    }
    Ok(())
}
