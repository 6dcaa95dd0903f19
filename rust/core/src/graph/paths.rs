//! Shortest paths from many sources, on all cores.

use std::borrow::Cow;

use rayon::prelude::*;

use super::adjacency::Graph;
use super::dijkstra::Dijkstra;
use super::{bfs, floyd, lanes};
use crate::error::ensure;
use crate::{Result, Watch, threads};

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Bfs,
    Dijkstra,
    Floyd,
}

/// Writes one row of `distances` for each source. Without `weighted`, every edge has length 1.
pub fn shortest_paths(
    graph: &Graph,
    method: Method,
    weighted: bool,
    sources: &[usize],
    distances: &mut [f64],
    watch: &mut Watch,
) -> Result<()> {
    let nodes = graph.nodes();
    ensure!(
        sources.iter().all(|&source| source < nodes),
        "a source is not one of the {nodes} nodes"
    );
    ensure!(distances.len() == sources.len() * nodes, "the result does not fit the graph");
    ensure!(
        method != Method::Bfs || !weighted,
        "bfs counts hops: pass weighted=False, or use another method"
    );
    if distances.is_empty() {
        return Ok(());
    }
    let graph = if weighted || method == Method::Bfs {
        Cow::Borrowed(graph)
    } else {
        Cow::Owned(graph.with_lengths(|_| 1.0))
    };
    threads::watched(watch, |progress| match method {
        Method::Floyd => floyd::all_pairs(&graph, sources, distances, progress),
        Method::Bfs => {
            let batches = distances
                .par_chunks_mut(bfs::SOURCES * nodes)
                .zip(sources.par_chunks(bfs::SOURCES));
            batches.try_for_each(|(rows, sources)| {
                bfs::count_hops(&graph, sources, rows);
                progress.advance(sources.len())
            })
        }
        Method::Dijkstra => {
            let rows = sources.iter().copied().zip(distances.chunks_mut(nodes)).collect();
            let longest_edge = graph.longest_edge();
            lanes::search_together(&graph, rows, progress)?.into_par_iter().try_for_each_init(
                || Dijkstra::new(&graph, longest_edge),
                |search, (source, row)| {
                    search.run(source, row);
                    progress.advance(1)
                },
            )
        }
    })
}
