//! Hop counts by breadth-first search from 64 sources at once, one bit for each.

use super::adjacency::Graph;

pub(super) const SOURCES: usize = u64::BITS as usize;

/// Writes one row of `hops` for each of at most [`SOURCES`] sources.
pub(super) fn count_hops(graph: &Graph, sources: &[usize], hops: &mut [f64]) {
    let nodes = graph.nodes();
    hops.fill(f64::INFINITY);
    let (mut seen, mut arriving) = (vec![0u64; nodes], vec![0u64; nodes]);
    for (bit, &source) in sources.iter().enumerate() {
        arriving[source] |= 1 << bit;
    }
    // One bit for each node with arrivals, so that nodes are visited in order.
    let mut reached = vec![0u64; nodes.div_ceil(64)];
    sources.iter().for_each(|source| reached[source / 64] |= 1 << (source % 64));
    let mut frontier = Vec::new();
    for level in 0.. {
        frontier.clear();
        for (word, bits) in reached.iter_mut().enumerate().filter(|(_, bits)| **bits != 0) {
            for node in ones(std::mem::take(bits)).map(|bit| word * 64 + bit) {
                let new = std::mem::take(&mut arriving[node]) & !seen[node];
                if new != 0 {
                    seen[node] |= new;
                    ones(new).for_each(|bit| hops[bit * nodes + node] = f64::from(level));
                    frontier.push((node, new));
                }
            }
        }
        if frontier.is_empty() {
            return;
        }
        for &(node, new) in &frontier {
            for (target, _) in graph.edges(node) {
                arriving[target] |= new;
                reached[target / 64] |= 1 << (target % 64);
            }
        }
    }
}

/// The positions of the set bits.
#[inline(always)]
pub(super) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}
