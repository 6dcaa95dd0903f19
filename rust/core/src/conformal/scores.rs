//! Nonconformity scores that depend only on an example's nearest neighbours.

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Score {
    Ratio,
    Count,
    Distance,
}

/// Another example, as one example sees it.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub distance: f64,
    pub same_label: bool,
}

/// What an example remembers of the others. It must not depend on the order in which they came.
pub(super) trait Neighborhood: Default + Send + Sync {
    /// Whether the nearest of each label matter, and not only the nearest of all.
    const BY_LABEL: bool;

    fn add(&mut self, k: usize, new: Sighting);

    /// The distance beyond which a newcomer changes nothing.
    fn reach(&self, k: usize, same_label: bool) -> f64;

    /// The score, as it would be with `extra` added.
    fn score(&self, k: usize, extra: Option<Sighting>) -> f64;
}

/// Section 2.1.6: the mean distance to the k nearest of the same label, over that to the k nearest
/// of other labels.
#[derive(Default)]
pub(super) struct Ratio {
    /// In order, for other labels and for the same.
    distances: [SmallVec<[f64; 2]>; 2],
}

impl Ratio {
    #[inline]
    fn mean(&self, k: usize, same_label: bool, extra: Option<Sighting>) -> f64 {
        let known = &self.distances[usize::from(same_label)][..];
        let mut extra = extra.filter(|new| new.same_label == same_label).map(|new| new.distance);
        let count = k.min(known.len() + usize::from(extra.is_some()));
        // Summed in order, so that the result is to the last bit what `add` would give.
        let (mut sum, mut next) = (0.0, 0);
        for _ in 0..count {
            sum += extra
                .take_if(|new| known.get(next).is_none_or(|old| *new < *old))
                .unwrap_or_else(|| {
                    next += 1;
                    known[next - 1]
                });
        }
        match count {
            0 => f64::INFINITY,
            1 => sum,
            _ => sum / count as f64,
        }
    }
}

impl Neighborhood for Ratio {
    const BY_LABEL: bool = true;

    #[inline]
    fn add(&mut self, k: usize, new: Sighting) {
        let known = &mut self.distances[usize::from(new.same_label)];
        if known.get(k - 1).is_none_or(|&last| new.distance < last) {
            known.truncate(k - 1);
            known.insert(known.partition_point(|&old| old <= new.distance), new.distance);
        }
    }

    #[inline]
    fn reach(&self, k: usize, same_label: bool) -> f64 {
        self.distances[usize::from(same_label)].get(k - 1).copied().unwrap_or(f64::INFINITY)
    }

    #[inline]
    fn score(&self, k: usize, extra: Option<Sighting>) -> f64 {
        let ratio = self.mean(k, true, extra) / self.mean(k, false, extra);
        if ratio.is_nan() { 1.0 } else { ratio }
    }
}

/// The mean distance to the k nearest, whatever their labels.
#[derive(Default)]
pub(super) struct Distance(Ratio);

impl Neighborhood for Distance {
    const BY_LABEL: bool = false;

    fn add(&mut self, k: usize, new: Sighting) {
        self.0.add(k, Sighting { same_label: true, ..new });
    }

    fn reach(&self, k: usize, _: bool) -> f64 {
        self.0.reach(k, true)
    }

    fn score(&self, k: usize, extra: Option<Sighting>) -> f64 {
        self.0.mean(k, true, extra.map(|new| Sighting { same_label: true, ..new }))
    }
}

/// Algorithm 6: how many of the k nearest have another label. Those tied at the k-th distance
/// share the remaining places equally.
#[derive(Default)]
pub(super) struct Count {
    /// Distinct distances in order, up to the k-th neighbour's.
    rings: Vec<Ring>,
    members: usize,
    strangers: usize,
}

#[derive(Clone, Copy)]
struct Ring {
    distance: f64,
    members: usize,
    strangers: usize,
}

impl Neighborhood for Count {
    const BY_LABEL: bool = false;

    fn add(&mut self, k: usize, new: Sighting) {
        if new.distance > self.reach(k, true) {
            return;
        }
        let position = self.rings.partition_point(|ring| ring.distance < new.distance);
        if self.rings.get(position).is_none_or(|ring| ring.distance > new.distance) {
            self.rings.insert(position, Ring { distance: new.distance, members: 0, strangers: 0 });
        }
        let (ring, stranger) = (&mut self.rings[position], usize::from(!new.same_label));
        (ring.members, ring.strangers) = (ring.members + 1, ring.strangers + stranger);
        (self.members, self.strangers) = (self.members + 1, self.strangers + stranger);
        if let Some(last) = self.rings.pop_if(|last| self.members - last.members >= k) {
            self.members -= last.members;
            self.strangers -= last.strangers;
        }
    }

    #[inline]
    fn reach(&self, k: usize, _: bool) -> f64 {
        self.rings.last().filter(|_| self.members >= k).map_or(f64::INFINITY, |last| last.distance)
    }

    fn score(&self, k: usize, extra: Option<Sighting>) -> f64 {
        let extra = extra.filter(|new| new.distance <= self.reach(k, true));
        let stranger = usize::from(extra.is_some_and(|new| !new.same_label));
        let (members, strangers) =
            (self.members + usize::from(extra.is_some()), self.strangers + stranger);
        let Some(mut last) = self.rings.last().copied().filter(|_| members > k) else {
            return strangers as f64;
        };
        if extra.is_some_and(|new| new.distance == last.distance) {
            (last.members, last.strangers) = (last.members + 1, last.strangers + stranger);
        }
        let places = k - (members - last.members);
        // One division, so that equal fractions give equal scores.
        ((strangers - last.strangers) * last.members + places * last.strangers) as f64
            / last.members as f64
    }
}
