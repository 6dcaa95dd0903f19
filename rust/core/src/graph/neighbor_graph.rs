//! The undirected graph that links each object to its neighbours (Algorithm 4).

use super::adjacency::Graph;
use crate::error::ensure;
use crate::neighbors::{BATCH, Metric, Neighbor, Query, Reach, Space, arranged, search_all};
use crate::threads::{self, Progress};
use crate::{Matrix, Result, Watch};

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

/// Ties and a wide radius can link all pairs, so the work is given up past `most_edges`.
pub fn neighbor_graph(
    objects: Matrix,
    metric: &Metric,
    linking: Linking,
    most_edges: usize,
    watch: &mut Watch,
) -> Result<Graph> {
    metric.check(objects)?;
    ensure!(!matches!(linking, Linking::Nearest(0)), "at least one neighbour is needed");
    ensure!(objects.columns() > 0 || objects.rows() == 0, "the objects have no columns");
    ensure!(
        !matches!(metric, Metric::Precomputed) || objects.rows() == objects.columns(),
        "precomputed distances must be a square matrix"
    );
    let (mut lists, rows) = threads::watched(watch, |progress| {
        let (mut space, rows) = arranged(metric, objects);
        Ok((neighbor_lists(&mut *space, linking, most_edges, progress)?, rows))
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
    let mut by_row = vec![Vec::new(); lists.len()];
    lists.into_iter().zip(&rows).for_each(|(list, &row)| by_row[row] = list);
    Graph::of_rows(by_row.into_iter().map(|mut list| {
        list.sort_unstable_by_key(|neighbor| rows[neighbor.index]);
        list.into_iter().map(|neighbor| (rows[neighbor.index], neighbor.distance))
    }))
}

/// Each object's own neighbours.
///
/// A block of objects searches itself and all before it. An earlier object hears of a newcomer
/// within its reach, so a pair from two blocks is looked at only once.
fn neighbor_lists(
    space: &mut dyn Space,
    linking: Linking,
    most_edges: usize,
    progress: &Progress,
) -> Result<Vec<Vec<Neighbor>>> {
    let exactly = |distance| Reach { inner: distance, outer: distance };
    let (nearest, first_reach) = match linking {
        // An object finds itself too.
        Linking::Nearest(count) => (count.saturating_add(1), 0.0),
        Linking::Radius(radius) => (0, radius),
    };
    let (count, block) = (space.len(), BATCH * (4 * rayon::current_num_threads()).min(32));
    (0..count).for_each(|index| space.set_reach(index, exactly(first_reach)));
    let (mut lists, mut edges) = (vec![Vec::new(); count], 0);
    for start in (0..count).step_by(block) {
        let before = count.min(start + block);
        let queries: Vec<_> =
            (start..before).map(|index| Query::Stored { index, before }).collect();
        for (own, found) in (start..).zip(search_all(space, &queries, nearest)) {
            let mut offer = |to: usize, index, distance| {
                let list = &mut lists[to];
                edges -= list.len();
                linking.offer(list, Neighbor { index, distance });
                edges += list.len();
                linking.reach(list)
            };
            for &Neighbor { index, distance } in found.nearest.iter().chain(&found.others) {
                if index != own {
                    offer(own, index, distance);
                }
                if index < start {
                    space.set_reach(index, exactly(offer(index, own, distance)));
                }
            }
            space.set_reach(own, exactly(linking.reach(&lists[own])));
            ensure!(
                edges <= most_edges,
                "the graph has more edges than fit in memory; remove duplicate objects, or link fewer"
            );
        }
        progress.advance(queries.len())?;
    }
    Ok(lists)
}
