//! The nodes of an undirected graph as a space of objects.

use super::adjacency::Graph;
use super::dijkstra::Dijkstra;
use crate::neighbors::{Found, Query, Space, retain};

/// An object is one value: the number of its node.
pub(crate) struct Geodesic {
    graph: Graph,
    longest_edge: f64,
    nodes: Vec<usize>,
}

impl Geodesic {
    pub fn new(graph: &Graph, weighted: bool) -> Self {
        // On this grid every path adds up exactly, so a distance is the same from both ends.
        // Otherwise rounding would make scores depend on the order of the examples.
        let longest_path = graph.longest_edge() * graph.nodes() as f64;
        let step = (longest_path.log2().ceil() - 52.0).exp2().max(f64::MIN_POSITIVE);
        let graph =
            graph.with_lengths(|length| if weighted { (length / step).ceil() * step } else { 1.0 });
        Self { longest_edge: graph.longest_edge(), graph, nodes: Vec::new() }
    }
}

impl Space for Geodesic {
    fn len(&self) -> usize {
        self.nodes.len()
    }

    fn push(&mut self, object: &[f64], _: usize) {
        self.nodes.push(object[0] as usize);
    }

    fn retain(&mut self, keep: &[bool]) {
        retain(&mut self.nodes, keep);
    }

    fn search(&self, queries: &[Query], _: usize) -> Vec<Found> {
        let mut paths = Dijkstra::new(&self.graph, self.longest_edge);
        let mut distances = vec![0.0; self.graph.nodes()];
        let search = |query: &Query| {
            let (source, before) = match *query {
                Query::New(object) => (object[0] as usize, self.len()),
                Query::Stored { index, before } => (self.nodes[index], before),
            };
            paths.run(source, &mut distances);
            Found::of_row(self.nodes[..before].iter().map(|&node| distances[node]))
        };
        queries.iter().map(search).collect()
    }
}
