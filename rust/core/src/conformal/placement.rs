//! Coordinates for objects that are not nodes of a graph, from those of their nearest nodes.

use super::batch::for_each_chunk;
use super::laplacian::link_weight;
use crate::error::ensure;
use crate::neighbors::{BATCH, Metric, Neighbor, Query, Reach, Space, space_of};
use crate::{Matrix, Result, Watch};

pub struct Placement {
    metric: Metric,
    columns: usize,
    neighbors: usize,
    space: Box<dyn Space>,
    coordinates: Vec<f64>,
    width: usize,
}

impl Placement {
    pub fn new(
        nodes: Matrix,
        metric: Metric,
        neighbors: usize,
        coordinates: Matrix,
    ) -> Result<Self> {
        metric.check(nodes)?;
        let (columns, width) = (nodes.columns(), coordinates.columns());
        ensure!(
            [neighbors, columns, width, nodes.rows()].iter().all(|&count| count > 0)
                && nodes.rows() == coordinates.rows()
                && !matches!(metric, Metric::Precomputed),
            "the coordinates do not fit the nodes"
        );
        let mut space = space_of(&metric, columns);
        for node in 0..nodes.rows() {
            space.push(nodes.row(node), 0);
            space.set_reach(node, Reach { inner: 0.0, outer: 0.0 });
        }
        let (neighbors, coordinates) =
            (neighbors.min(nodes.rows()), coordinates.onward(0).to_vec());
        Ok(Self { metric, columns, neighbors, space, coordinates, width })
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Sums the coordinates of each object's nearest nodes, ties kept, with the weights of links.
    /// Each row of `placed` is then scaled to length 1.
    pub fn place(&self, objects: Matrix, placed: &mut [f64], watch: &mut Watch) -> Result<()> {
        ensure!(
            objects.columns() == self.columns && placed.len() == objects.rows() * self.width,
            "the objects do not fit the graph"
        );
        self.metric.check(objects)?;
        let mut rows: Vec<_> = placed.chunks_mut(self.width).enumerate().collect();
        let cost = self.space.len() * self.columns / 4;
        for_each_chunk(&mut rows, BATCH, cost, watch, |(), batch| {
            let queries: Vec<_> = batch.iter().map(|row| Query::New(objects.row(row.0))).collect();
            for (found, row) in self.space.search(&queries, self.neighbors).into_iter().zip(batch) {
                self.blend(found.nearest, row.1);
            }
        })
    }

    fn blend(&self, mut nearest: Vec<Neighbor>, sum: &mut [f64]) {
        nearest.sort_by(|a, b| a.distance.total_cmp(&b.distance).then(a.index.cmp(&b.index)));
        let reach = nearest.get(self.neighbors - 1).map_or(0.0, |last| last.distance);
        sum.fill(0.0);
        for neighbor in nearest.iter().take_while(|neighbor| neighbor.distance <= reach) {
            let weight = link_weight(neighbor.distance, reach);
            let coordinates = &self.coordinates[neighbor.index * self.width..];
            sum.iter_mut().zip(coordinates).for_each(|(sum, value)| *sum += weight * value);
        }
        let length = sum.iter().map(|value| value * value).sum::<f64>().sqrt();
        sum.iter_mut().for_each(|value| *value /= length.max(f64::MIN_POSITIVE));
    }
}
