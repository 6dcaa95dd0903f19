//! Shortest paths from one source.
//!
//! In a neighbour graph the edges are of like length, and a ring of buckets orders the nodes well
//! enough, for far less than a heap costs. A node taken too early is simply taken again. Where
//! that happens often, the search falls back on the heap.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::adjacency::Graph;

const BUCKETS: usize = u64::BITS as usize;

pub(super) struct Dijkstra<'a> {
    graph: &'a Graph,
    /// Buckets per unit of length, or `None` once they have proved useless.
    density: Option<f64>,
    buckets: [Vec<(usize, f64)>; BUCKETS],
    improved: Vec<(usize, f64)>,
    /// Distances as bits, which order like the numbers.
    heap: BinaryHeap<Reverse<(u64, usize)>>,
}

impl<'a> Dijkstra<'a> {
    pub fn new(graph: &'a Graph, longest_edge: f64) -> Self {
        let density =
            Some((BUCKETS - 2) as f64 / longest_edge).filter(|density| density.is_normal());
        Self {
            graph,
            density,
            buckets: std::array::from_fn(|_| Vec::new()),
            improved: Vec::new(),
            heap: BinaryHeap::new(),
        }
    }

    pub fn run(&mut self, source: usize, distances: &mut [f64]) {
        if !self.density.is_some_and(|density| self.by_buckets(source, density, distances)) {
            self.density = None;
            self.by_heap(source, distances);
        }
    }

    fn by_buckets(&mut self, source: usize, density: f64, distances: &mut [f64]) -> bool {
        distances.fill(f64::INFINITY);
        distances[source] = 0.0;
        self.buckets[0].push((source, 0.0));
        let (mut occupied, mut current, mut budget) = (1u64, 0, 2 * distances.len());
        while occupied != 0 {
            current = (current + occupied.rotate_right(current as u32).trailing_zeros() as usize)
                % BUCKETS;
            occupied &= !(1 << current);
            // Whether an edge improves a distance cannot be predicted, so nothing branches on it.
            let (taken, mut live) = (&mut self.buckets[current], 0);
            for position in 0..taken.len() {
                let (node, distance) = taken[position];
                taken[live] = (node, distance);
                live += usize::from(distance <= distances[node]);
            }
            if live > budget {
                return false;
            }
            budget -= live;
            let mut count = 0;
            for &(node, distance) in &taken[..live] {
                let edges = self.graph.edges(node);
                if self.improved.len() < count + edges.len() {
                    self.improved.resize(count + edges.len(), (0, 0.0));
                }
                for (target, length) in edges {
                    let (through, known) = (distance + length, distances[target]);
                    distances[target] = if through < known { through } else { known };
                    self.improved[count] = (target, through);
                    count += usize::from(through < known);
                }
            }
            taken.clear();
            for &(target, through) in &self.improved[..count] {
                let bucket = (through * density) as u32 as usize % BUCKETS;
                self.buckets[bucket].push((target, through));
                occupied |= 1 << bucket;
            }
        }
        true
    }

    fn by_heap(&mut self, source: usize, distances: &mut [f64]) {
        distances.fill(f64::INFINITY);
        distances[source] = 0.0;
        self.heap.push(Reverse((0, source)));
        while let Some(Reverse((bits, node))) = self.heap.pop() {
            let distance = f64::from_bits(bits);
            if distance > distances[node] {
                continue;
            }
            for (target, length) in self.graph.edges(node) {
                let through = distance + length;
                if through < distances[target] {
                    distances[target] = through;
                    self.heap.push(Reverse((through.to_bits(), target)));
                }
            }
        }
    }
}
