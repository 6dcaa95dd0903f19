//! The undirected graph that links each object to its neighbours (Algorithm 4).

use super::adjacency::Graph;
use crate::error::ensure;
use crate::neighbors::{Metric, Neighbor, Reach, space_of, sweep};
use crate::{Matrix, Result, Watch, threads};

#[derive(Clone, Copy, Debug, serde::Deserialize)]
pub enum Linking {
    /// Either end is among the other's nearest, keeping all ties.
    Nearest(usize),
    /// The ends are at most this far apart.
    Radius(f64),
}

impl Linking {
    /// `neighbors` is in order of distance.
    fn reach(self, neighbors: &[Neighbor]) -> f64 {
        match self {
            Self::Nearest(count) => {
                neighbors.get(count - 1).map_or(f64::INFINITY, |last| last.distance)
            }
            Self::Radius(radius) => radius,
        }
    }

    fn offer(self, neighbors: &mut Vec<Neighbor>, new: Neighbor) {
        if new.distance > self.reach(neighbors) || new.distance == f64::INFINITY {
            return;
        }
        if let Self::Radius(_) = self {
            return neighbors.push(new);
        }
        neighbors.insert(neighbors.partition_point(|old| old.distance <= new.distance), new);
        let reach = self.reach(neighbors);
        neighbors.truncate(neighbors.partition_point(|old| old.distance <= reach));
    }
}

/// Each pair is looked at once. Ties and a wide radius can link all pairs, so the work is given up
/// past `most_edges`.
pub fn neighbor_graph(
    objects: Matrix,
    metric: &Metric,
    linking: Linking,
    most_edges: usize,
    watch: &mut Watch,
) -> Result<Graph> {
    metric.check(objects)?;
    let nearest = if let Linking::Nearest(count) = linking { count } else { 0 };
    ensure!(
        nearest > 0 || matches!(linking, Linking::Radius(_)),
        "at least one neighbour is needed"
    );
    ensure!(objects.columns() > 0 || objects.rows() == 0, "the objects have no columns");
    ensure!(
        !matches!(metric, Metric::Precomputed) || objects.rows() == objects.columns(),
        "precomputed distances must be a square matrix"
    );
    let mut lists: Vec<Vec<Neighbor>> = vec![Vec::new(); objects.rows()];
    let mut edges = 0;
    let reach_of =
        |list: &[Neighbor]| Reach { inner: linking.reach(list), outer: linking.reach(list) };
    threads::watched(watch, |progress| {
        let mut space = space_of(metric, objects.columns());
        sweep(
            &mut *space,
            objects,
            |_| 0,
            nearest,
            progress,
            |space, row, query, found, reaches| {
                let within = |new: Neighbor| new.distance <= linking.reach(&lists[new.index]);
                let mut close = found.select(space, query, within);
                close.extend(found.nearest.iter().filter(|&&new| !within(new)));
                for Neighbor { index, distance } in close {
                    for (from, to) in [(row, index), (index, row)] {
                        edges -= lists[from].len();
                        linking.offer(&mut lists[from], Neighbor { index: to, distance });
                        edges += lists[from].len();
                    }
                    reaches.push((index, reach_of(&lists[index])));
                }
                reaches.push((row, reach_of(&lists[row])));
                ensure!(
                    edges <= most_edges,
                    "the graph has more edges than fit in memory; remove duplicate objects, or link fewer"
                );
                Ok(())
            },
        )
    })?;

    let own: Vec<_> = lists.iter().map(Vec::len).collect();
    for from in 0..lists.len() {
        for position in 0..own[from] {
            let Neighbor { index, distance } = lists[from][position];
            if distance > linking.reach(&lists[index][..own[index]]) {
                lists[index].push(Neighbor { index: from, distance });
            }
        }
    }
    Graph::of_rows(lists.into_iter().map(|mut list| {
        list.sort_unstable_by_key(|neighbor| neighbor.index);
        list.into_iter().map(|neighbor| (neighbor.index, neighbor.distance))
    }))
}
