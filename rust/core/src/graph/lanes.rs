//! Shortest paths from many sources at once, one in each vector lane.
//!
//! Edges are relaxed in sweeps until nothing changes (Bellman-Ford). Sources that lie near each
//! other improve the same nodes at about the same time, so a few passes over the edges serve them
//! all. A path is summed from its source on, so the distances are Dijkstra's to the last bit.

use std::mem::{replace, take};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::adjacency::Graph;
use super::bfs::ones;
use crate::Result;
use crate::simd::*;
use crate::threads::Progress;

const CHUNKS: usize = 2;
const LANES: usize = CHUNKS * WIDTH;
/// Fewer sources than this do not repay the renumbering of the nodes.
const LEAST_SOURCES: usize = 4 * LANES;
/// About as many passes over the graph cost what Dijkstra's method does for all the lanes.
const MOST_PASSES: usize = 40;

/// A source, and the place for its distances.
pub(super) type Row<'a> = (usize, &'a mut [f64]);

/// A node's distance from each source.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Distances([[f64; WIDTH]; CHUNKS]);

/// Fills the rows for as long as sweeps pay, and returns those that are left.
pub(super) fn search_together<'a>(
    graph: &Graph,
    mut rows: Vec<Row<'a>>,
    progress: &Progress,
) -> Result<Vec<Row<'a>>> {
    if rows.len() < LEAST_SOURCES {
        return Ok(rows);
    }
    let order = in_clusters(graph);
    let mut numbers = vec![0; order.len()];
    order.iter().enumerate().for_each(|(number, &node)| numbers[node] = number);
    let graph = graph.renumbered(&order, &numbers)?;
    rows.sort_by_key(|&(source, _)| numbers[source]);

    let futile = AtomicBool::new(false);
    let filled = rows.par_chunks_mut(LANES).map_init(Vec::new, |known, rows| {
        let sources: Vec<_> = rows.iter().map(|&(source, _)| numbers[source]).collect();
        if futile.load(Relaxed) || !dispatch!(simd => settle(simd, &graph, &sources, known)) {
            futile.store(true, Relaxed);
            return Ok(false);
        }
        write(known, &numbers, rows);
        progress.advance(rows.len()).map(|()| true)
    });
    let filled: Vec<bool> = filled.collect::<Result<_>>()?;
    let left = rows.into_iter().enumerate().filter(|(place, _)| !filled[place / LANES]);
    Ok(left.map(|(_, row)| row).collect())
}

/// Finds the distances, or gives up and returns false.
#[simd]
fn settle<S: Simd>(simd: S, graph: &Graph, sources: &[usize], known: &mut Vec<Distances>) -> bool {
    known.clear();
    known.resize(graph.nodes(), Distances([[f64::INFINITY; WIDTH]; CHUNKS]));
    let known = known.as_mut_slice();
    // One bit for each node that has come nearer since its edges were last relaxed.
    let mut improved = vec![0u64; known.len().div_ceil(64)];
    for (lane, &source) in sources.iter().enumerate() {
        known[source].0[lane / WIDTH][lane % WIDTH] = 0.0;
        improved[source / 64] |= 1 << (source % 64);
    }
    let (mut work, budget) = (0, MOST_PASSES * (graph.nodes() + graph.parts().1.len()));
    while improved.iter().any(|&bits| bits != 0) {
        work += improved.len();
        for word in 0..improved.len() {
            for node in ones(take(&mut improved[word])).map(|bit| word * 64 + bit) {
                let mut here = [splat(simd, 0.0); CHUNKS];
                for chunk in 0..CHUNKS {
                    here[chunk] = Lanes::load_array_ref(simd, &known[node].0[chunk]);
                }
                let edges = graph.edges(node);
                work += 1 + edges.len();
                for (target, length) in edges {
                    let mut nearer = Mask::splat(simd, false);
                    for (here, there) in here.iter().zip(&mut known[target].0) {
                        let (through, old) = (*here + length, Lanes::load_array_ref(simd, there));
                        nearer |= through.simd_lt(old);
                        through.min(old).store_array(there);
                    }
                    improved[target / 64] |= u64::from(nearer.any_true()) << (target % 64);
                }
            }
        }
        if work > budget {
            return false;
        }
    }
    true
}

/// Copies the lanes into their rows, for as many nodes at a time as stay in cache.
fn write(known: &[Distances], numbers: &[usize], rows: &mut [Row]) {
    const STRETCH: usize = 64;
    for (start, numbers) in (0..).step_by(STRETCH).zip(numbers.chunks(STRETCH)) {
        for (lane, (_, row)) in rows.iter_mut().enumerate() {
            for (cell, &number) in row[start..].iter_mut().zip(numbers) {
                *cell = known[number].0.as_flattened()[lane];
            }
        }
    }
}

/// The nodes, in such an order that each run of [`LANES`] is a small part of the graph.
fn in_clusters(graph: &Graph) -> Vec<usize> {
    let (mut placed, mut order) = (vec![false; graph.nodes()], Vec::new());
    let (mut met_from, mut near) = (vec![usize::MAX; graph.nodes()], Vec::new());
    // Seeds are taken depth first, so that one cluster lies next to the last, in memory too.
    for seed in depth_first(graph) {
        if placed[seed] {
            continue;
        }
        // The budget keeps the work linear where most of the nodes around are taken.
        let (mut next, mut budget) = (0, 32 * LANES);
        near.clear();
        near.push(seed);
        while let Some(&node) = near.get(next) {
            next += 1;
            if !replace(&mut placed[node], true) {
                order.push(node);
                if order.len() % LANES == 0 {
                    break;
                }
            }
            for (target, _) in graph.edges(node).take(budget) {
                budget -= 1;
                if replace(&mut met_from[target], seed) != seed {
                    near.push(target);
                }
            }
        }
    }
    order
}

fn depth_first(graph: &Graph) -> Vec<usize> {
    let (mut seen, mut order) = (vec![false; graph.nodes()], Vec::new());
    let mut stack: Vec<_> = (0..graph.nodes()).collect();
    while let Some(node) = stack.pop() {
        if !replace(&mut seen[node], true) {
            order.push(node);
            stack.extend(graph.edges(node).map(|edge| edge.0).filter(|&target| !seen[target]));
        }
    }
    order
}
