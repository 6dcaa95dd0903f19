//! Neighbour graphs and shortest paths.

mod adjacency;
mod bfs;
mod dijkstra;
mod floyd;
mod geodesic;
mod lanes;
mod neighbor_graph;
mod paths;

pub use adjacency::Graph;
pub(crate) use geodesic::Geodesic;
pub use neighbor_graph::{Linking, neighbor_graph};
pub use paths::{Method, shortest_paths};
