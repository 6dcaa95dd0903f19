//! The examples' scores, kept up to date, and a new example's rank among them (Algorithms 1, 2).

use super::scores::{Neighborhood, Sighting};
use crate::neighbors::{Found, Neighbor, Query, Reach, Reaches, Space, retain};

/// Among the examples of the new one's category, itself included: how many score higher, how many
/// score the same, and how many there are. Last comes its own score.
pub type Rank = [f64; 4];

struct Example<N> {
    label: u32,
    category: u32,
    score: f64,
    neighborhood: N,
}

pub(super) struct Bag<N> {
    k: usize,
    examples: Vec<Example<N>>,
    /// For each category, in order.
    scores: Vec<Vec<f64>>,
}

/// A [`Bag`] of any score. `found` is always what the space found for `query`.
pub(super) trait AnyBag: Send + Sync {
    /// The group in the space for an example of this label.
    fn group(&self, label: u32) -> usize;

    /// Ranks a new object under each label. `categories` has its category under each.
    fn rank(
        &self,
        space: &dyn Space,
        query: Query,
        found: &Found,
        categories: &[u32],
        ranks: &mut [Rank],
    );

    /// Takes in the space's next object.
    fn learn(
        &mut self,
        space: &dyn Space,
        reaches: &mut Reaches,
        query: Query,
        found: &Found,
        label: u32,
        category: u32,
    );

    /// Whether the score of `neighbor` may rest on the example `index`.
    fn rests_on(&self, neighbor: Neighbor, index: usize) -> bool;

    fn retain(&mut self, keep: &[bool]);

    /// Works out an example's neighbourhood afresh.
    fn renew(&mut self, reaches: &mut Reaches, index: usize, found: &Found);
}

impl<N: Neighborhood> Bag<N> {
    pub fn new(k: usize) -> Self {
        Self { k, examples: Vec::new(), scores: Vec::new() }
    }

    fn sighting(&self, neighbor: Neighbor, label: u32) -> Sighting {
        Sighting {
            distance: neighbor.distance,
            same_label: self.examples[neighbor.index].label == label,
        }
    }

    fn notices(&self, neighbor: Neighbor, label: u32) -> bool {
        let Sighting { distance, same_label } = self.sighting(neighbor, label);
        distance <= self.examples[neighbor.index].neighborhood.reach(self.k, same_label)
    }

    /// The neighbour's score if a newcomer of its own label, or of another, were to join.
    fn score_with(&self, Neighbor { index, distance }: Neighbor, same_label: bool) -> f64 {
        let Example { score, neighborhood, .. } = &self.examples[index];
        if distance <= neighborhood.reach(self.k, same_label) {
            neighborhood.score(self.k, Some(Sighting { distance, same_label }))
        } else {
            *score
        }
    }

    /// That of the example `index`, which may be one past the last.
    fn neighborhood(&self, index: usize, label: u32, found: &Found) -> N {
        let mut neighborhood = N::default();
        for &neighbor in found.nearest.iter().filter(|neighbor| neighbor.index != index) {
            neighborhood.add(self.k, self.sighting(neighbor, label));
        }
        neighborhood
    }

    /// Brings an example's score and reach up to date with its neighbourhood.
    fn publish(&mut self, reaches: &mut Reaches, index: usize) {
        let Example { category, score, neighborhood, .. } = &mut self.examples[index];
        let (scores, new) =
            (&mut self.scores[*category as usize], neighborhood.score(self.k, None));
        let old = std::mem::replace(score, new);
        if new > old {
            let (from, to) = (
                scores.partition_point(|&s| s <= old) - 1,
                scores.partition_point(|&s| s < new) - 1,
            );
            scores.copy_within(from + 1..=to, from);
            scores[to] = new;
        } else if new < old {
            let (from, to) =
                (scores.partition_point(|&s| s < old), scores.partition_point(|&s| s <= new));
            scores.copy_within(to..from, to + 1);
            scores[to] = new;
        }
        let inner = neighborhood.reach(self.k, true);
        reaches.push((index, Reach { inner, outer: inner.max(neighborhood.reach(self.k, false)) }));
    }
}

impl<N: Neighborhood> AnyBag for Bag<N> {
    fn group(&self, label: u32) -> usize {
        if N::BY_LABEL { label as usize } else { 0 }
    }

    fn rank(
        &self,
        space: &dyn Space,
        query: Query,
        found: &Found,
        categories: &[u32],
        ranks: &mut [Rank],
    ) {
        let own =
            |label| self.neighborhood(self.examples.len(), label as u32, found).score(self.k, None);
        let own: Vec<f64> = (0..ranks.len()).map(own).collect();
        for ((rank, &category), &score) in ranks.iter_mut().zip(categories).zip(&own) {
            let scores = self.scores.get(category as usize).map_or(&[][..], Vec::as_slice);
            let (lower, not_higher) =
                (scores.partition_point(|&s| s < score), scores.partition_point(|&s| s <= score));
            let (higher, same) = (scores.len() - not_higher, not_higher - lower + 1);
            *rank = [higher as f64, same as f64, (scores.len() + 1) as f64, score];
        }

        // The new example changes the scores of those that have it within reach. As one of another
        // label it reaches far, but seldom lifts a score to what it has itself under such a label.
        let least_but = |skipped| {
            (0..own.len())
                .filter(|&label| label != skipped)
                .min_by(|&a, &b| own[a].total_cmp(&own[b]))
        };
        let best = least_but(usize::MAX).unwrap_or(0);
        let runner_up = least_but(best).map_or(f64::INFINITY, |label| own[label]);
        let matters = |neighbor: Neighbor| {
            let Example { label, score, neighborhood, .. } = &self.examples[neighbor.index];
            let least_rival = if *label as usize == best { runner_up } else { own[best] };
            neighbor.distance <= neighborhood.reach(self.k, true)
                || (neighbor.distance <= neighborhood.reach(self.k, false)
                    && score.max(self.score_with(neighbor, false)) >= least_rival)
        };
        for neighbor in found.select(space, query, matters) {
            let &Example { label, category, score: old, .. } = &self.examples[neighbor.index];
            let new = [false, true].map(|same_label| self.score_with(neighbor, same_label));
            for (tried, (rank, &score)) in ranks.iter_mut().zip(&own).enumerate() {
                let new = new[usize::from(tried == label as usize)];
                if new != old && categories[tried] == category {
                    rank[0] += f64::from(i8::from(new > score) - i8::from(old > score));
                    rank[1] += f64::from(i8::from(new == score) - i8::from(old == score));
                }
            }
        }
    }

    fn learn(
        &mut self,
        space: &dyn Space,
        reaches: &mut Reaches,
        query: Query,
        found: &Found,
        label: u32,
        category: u32,
    ) {
        for neighbor in found.select(space, query, |neighbor| self.notices(neighbor, label)) {
            let sighting = self.sighting(neighbor, label);
            self.examples[neighbor.index].neighborhood.add(self.k, sighting);
            self.publish(reaches, neighbor.index);
        }
        if category as usize >= self.scores.len() {
            self.scores.resize(category as usize + 1, Vec::new());
        }
        let index = self.examples.len();
        let neighborhood = self.neighborhood(index, label, found);
        self.examples.push(Example { label, category, score: f64::INFINITY, neighborhood });
        self.scores[category as usize].push(f64::INFINITY);
        self.publish(reaches, index);
    }

    fn rests_on(&self, neighbor: Neighbor, index: usize) -> bool {
        self.notices(neighbor, self.examples[index].label)
    }

    fn retain(&mut self, keep: &[bool]) {
        retain(&mut self.examples, keep);
        self.scores.iter_mut().for_each(Vec::clear);
        for example in &self.examples {
            self.scores[example.category as usize].push(example.score);
        }
        self.scores.iter_mut().for_each(|scores| scores.sort_unstable_by(f64::total_cmp));
    }

    fn renew(&mut self, reaches: &mut Reaches, index: usize, found: &Found) {
        self.examples[index].neighborhood =
            self.neighborhood(index, self.examples[index].label, found);
        self.publish(reaches, index);
    }
}
