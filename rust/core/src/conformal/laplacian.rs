//! The normalised Laplacian of a neighbour graph, and the polynomials of it that pick out its
//! smoothest eigenvectors.

use rayon::prelude::*;

use super::panels::Column;
use crate::error::ensure;
use crate::graph::Graph;
use crate::simd::*;
use crate::{Matrix, Result, Watch, threads};

/// The farthest of an object's neighbours has the weight `exp(-FALL)`.
const FALL: f64 = 4.0;

/// The weight of a link from an object whose farthest neighbour is `reach` away.
pub(super) fn link_weight(length: f64, reach: f64) -> f64 {
    match length {
        0.0 => 1.0,
        _ if length <= reach => (-FALL * (length / reach).powi(2)).exp(),
        _ => 0.0,
    }
}

/// `I - S`, where `S = D^(-1/2) W D^(-1/2)`. Its eigenvalues lie in [0, 2].
pub struct Laplacian {
    starts: Vec<usize>,
    targets: Vec<u32>,
    /// The entries of `S`.
    entries: Vec<f64>,
    root_degrees: Vec<f64>,
}

impl Laplacian {
    /// `graph` links each node with its `neighbors` nearest, in both directions. `W` is the mean of
    /// `w` and its transpose, and `w[i][j] = exp(-4 (d / reach[i])^2)` if j is within i's reach.
    pub fn new(graph: &Graph, neighbors: usize) -> Result<Self> {
        ensure!(neighbors > 0, "at least one neighbour is needed");
        let (starts, targets, lengths) = graph.parts();
        let edges = |node: usize| starts[node]..starts[node + 1];
        let reach_of = |node| {
            let mut own = lengths[edges(node)].to_vec();
            own.sort_unstable_by(f64::total_cmp);
            own[..neighbors.min(own.len())].last().copied().unwrap_or(0.0)
        };
        let reaches: Vec<f64> = (0..graph.nodes()).map(reach_of).collect();
        let weight = |length: f64, node: usize| link_weight(length, reaches[node]);
        let (mut entries, mut root_degrees) = (vec![0.0; lengths.len()], Vec::new());
        for node in 0..graph.nodes() {
            for edge in edges(node) {
                let (length, target) = (lengths[edge], targets[edge] as usize);
                entries[edge] = (weight(length, node) + weight(length, target)) / 2.0;
            }
            let degree: f64 = entries[edges(node)].iter().sum();
            root_degrees.push(if degree > 0.0 { degree.sqrt() } else { 1.0 });
        }
        for node in 0..graph.nodes() {
            for edge in edges(node) {
                entries[edge] /= root_degrees[node] * root_degrees[targets[edge] as usize];
            }
        }
        Ok(Self { starts: starts.to_vec(), targets: targets.to_vec(), entries, root_degrees })
    }

    /// On each piece of the graph, these are an eigenvector for 0.
    pub fn root_degrees(&self) -> &[f64] {
        &self.root_degrees
    }

    /// Multiplies each row of `vectors` by a Chebyshev polynomial of the Laplacian, which is within
    /// [-1, 1] for eigenvalues from `cut` to 2 and grows below them. At degree 1 and cut 0 it is `S`.
    pub fn filter(
        &self,
        vectors: Matrix,
        cut: f64,
        degree: usize,
        filtered: &mut [f64],
        watch: &mut Watch,
    ) -> Result<()> {
        let nodes = self.root_degrees.len();
        ensure!(
            nodes > 0 && vectors.columns() == nodes && filtered.len() == vectors.rows() * nodes,
            "the vectors do not fit the graph"
        );
        ensure!((0.0..2.0).contains(&cut) && degree > 0, "there is no such filter");
        // The polynomial's argument is (2 + cut - 2 L) / (2 - cut).
        let (across, own) = (2.0 / (2.0 - cut), cut / (2.0 - cut));
        threads::watched(watch, |progress| {
            filtered.par_chunks_mut(WIDTH * nodes).enumerate().try_for_each(|(panel, rows)| {
                // A last panel that is not full repeats its last vector.
                let sources: [&[f64]; WIDTH] = std::array::from_fn(|lane| {
                    vectors.row((panel * WIDTH + lane).min(vectors.rows() - 1))
                });
                let gather = |node| Column(sources.map(|source| source[node]));
                let mut latest: Vec<_> = (0..nodes).map(gather).collect();
                let mut earlier = vec![Column::default(); nodes];
                for power in 0..degree {
                    let scale = if power == 0 { 1.0 } else { 2.0 };
                    let shares = (scale * across, scale * own);
                    dispatch!(simd => recur(simd, self, shares, &latest, &mut earlier));
                    std::mem::swap(&mut latest, &mut earlier);
                    progress.advance(0)?;
                }
                let mut rows: Vec<_> = rows.chunks_mut(nodes).collect();
                for (node, column) in latest.iter().enumerate() {
                    for (row, value) in rows.iter_mut().zip(column.0) {
                        row[node] = value;
                    }
                }
                Ok(())
            })
        })
    }
}

/// `earlier = across * S latest + own * latest - earlier`.
#[simd]
fn recur<S: Simd>(
    simd: S,
    laplacian: &Laplacian,
    shares: (f64, f64),
    latest: &[Column],
    earlier: &mut [Column],
) {
    let (across, own) = shares;
    for (node, ends) in laplacian.starts.windows(2).enumerate() {
        let edges = ends[0]..ends[1];
        let mut sum = splat(simd, 0.0);
        for (&target, &entry) in
            laplacian.targets[edges.clone()].iter().zip(&laplacian.entries[edges])
        {
            sum = latest[target as usize].load(simd).mul_add(entry, sum);
        }
        let rest = latest[node].load(simd) * own - earlier[node].load(simd);
        earlier[node].store(sum.mul_add(across, rest));
    }
}
