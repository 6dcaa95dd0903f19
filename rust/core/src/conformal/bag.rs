//! The examples' scores, kept up to date, and a new example's rank among them (Algorithms 1, 2).

use super::scores::{Neighborhood, Sighting};
use crate::neighbors::{Found, Neighbor, Space, retain};
use crate::simd::*;

/// Among the examples of the new one's category, itself included: how many score higher, how many
/// score the same, and how many there are.
pub type Rank = [f64; 3];

struct Example<N> {
    label: u32,
    category: usize,
    /// Where its score is in its category.
    position: usize,
    neighborhood: N,
}

pub(super) struct Bag<N> {
    k: usize,
    examples: Vec<Example<N>>,
    /// By category.
    scores: Vec<Vec<f64>>,
}

/// A [`Bag`] of any score.
pub(super) trait AnyBag: Send + Sync {
    /// The group in the space for an example of this label.
    fn group(&self, label: u32) -> usize;

    /// Ranks a new object under each label. `categories` has its category under each.
    fn rank(&self, found: &Found, categories: &[u32], ranks: &mut [Rank]);

    /// Takes in the space's next object.
    fn learn(&mut self, space: &mut dyn Space, found: &Found, label: u32, category: u32);

    /// Whether the score of `neighbor` may rest on the example `index`.
    fn rests_on(&self, neighbor: Neighbor, index: usize) -> bool;

    fn retain(&mut self, keep: &[bool]);

    /// Works out an example's neighbourhood afresh.
    fn renew(&mut self, space: &mut dyn Space, index: usize, found: &Found);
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

    /// That of the example `index`, which may be one past the last.
    fn neighborhood(&self, index: usize, label: u32, found: &Found) -> N {
        let mut neighborhood = N::default();
        for &neighbor in found.nearest.iter().filter(|neighbor| neighbor.index != index) {
            neighborhood.add(self.k, self.sighting(neighbor, label));
        }
        neighborhood
    }

    fn publish(&mut self, space: &mut dyn Space, index: usize) {
        let Example { category, position, neighborhood, .. } = &self.examples[index];
        self.scores[*category][*position] = neighborhood.score(self.k, None);
        space.set_reach(
            index,
            neighborhood.reach(self.k, true).max(neighborhood.reach(self.k, false)),
        );
    }
}

impl<N: Neighborhood> AnyBag for Bag<N> {
    fn group(&self, label: u32) -> usize {
        if N::BY_LABEL { label as usize } else { 0 }
    }

    fn rank(&self, found: &Found, categories: &[u32], ranks: &mut [Rank]) {
        let own =
            |label| self.neighborhood(self.examples.len(), label as u32, found).score(self.k, None);
        let own: Vec<f64> = (0..ranks.len()).map(own).collect();
        for ((rank, &category), &score) in ranks.iter_mut().zip(categories).zip(&own) {
            let scores = self.scores.get(category as usize).map_or(&[][..], Vec::as_slice);
            let [higher, same] = dispatch!(simd => count_higher_and_same(simd, scores, score));
            *rank = [higher, same + 1.0, scores.len() as f64 + 1.0];
        }
        // The new example changes the scores of those that have it within reach.
        let least = own.iter().copied().fold(f64::INFINITY, f64::min);
        for Neighbor { index, distance } in found.all() {
            let Example { label, category, position, neighborhood } = &self.examples[index];
            let old = self.scores[*category][*position];
            let new = [false, true].map(|same_label| {
                let within = distance <= neighborhood.reach(self.k, same_label);
                if within {
                    neighborhood.score(self.k, Some(Sighting { distance, same_label }))
                } else {
                    old
                }
            });
            if new == [old; 2] || old.max(new[0]).max(new[1]) < least {
                continue;
            }
            for (tried, (rank, &score)) in ranks.iter_mut().zip(&own).enumerate() {
                let new = new[usize::from(tried == *label as usize)];
                if categories[tried] as usize == *category && (new >= score || old >= score) {
                    rank[0] += f64::from(i8::from(new > score) - i8::from(old > score));
                    rank[1] += f64::from(i8::from(new == score) - i8::from(old == score));
                }
            }
        }
    }

    fn learn(&mut self, space: &mut dyn Space, found: &Found, label: u32, category: u32) {
        for neighbor in found.all() {
            let sighting = self.sighting(neighbor, label);
            let neighborhood = &mut self.examples[neighbor.index].neighborhood;
            if sighting.distance <= neighborhood.reach(self.k, sighting.same_label) {
                neighborhood.add(self.k, sighting);
                self.publish(space, neighbor.index);
            }
        }
        let (index, category) = (self.examples.len(), category as usize);
        if category >= self.scores.len() {
            self.scores.resize(category + 1, Vec::new());
        }
        let neighborhood = self.neighborhood(index, label, found);
        self.examples.push(Example {
            label,
            category,
            position: self.scores[category].len(),
            neighborhood,
        });
        self.scores[category].push(0.0);
        self.publish(space, index);
    }

    fn rests_on(&self, neighbor: Neighbor, index: usize) -> bool {
        let sighting = self.sighting(neighbor, self.examples[index].label);
        sighting.distance
            <= self.examples[neighbor.index].neighborhood.reach(self.k, sighting.same_label)
    }

    fn retain(&mut self, keep: &[bool]) {
        retain(&mut self.examples, keep);
        let mut scores = vec![Vec::new(); self.scores.len()];
        for Example { category, position, .. } in &mut self.examples {
            let score = self.scores[*category][*position];
            *position = scores[*category].len();
            scores[*category].push(score);
        }
        self.scores = scores;
    }

    fn renew(&mut self, space: &mut dyn Space, index: usize, found: &Found) {
        self.examples[index].neighborhood =
            self.neighborhood(index, self.examples[index].label, found);
        self.publish(space, index);
    }
}

/// How many `scores` are above `own`, and how many equal it.
#[simd]
fn count_higher_and_same<S: Simd>(simd: S, scores: &[f64], own: f64) -> [f64; 2] {
    let (mut higher, mut same) = (0usize, 0usize);
    for &score in scores {
        higher += usize::from(score > own);
        same += usize::from(score == own);
    }
    [higher as f64, same as f64]
}
