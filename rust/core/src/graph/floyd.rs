//! Floyd-Warshall in square tiles that stay in cache.

use rayon::prelude::*;

use super::adjacency::Graph;
use crate::Result;
use crate::simd::*;
use crate::threads::Progress;

const SIDE: usize = 64;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Tile([[f64; SIDE]; SIDE]);

/// `tile[i][j] = min(tile[i][j], left[i][k] + right[k][j])` over all k, for `ROWS` rows and
/// `CHUNKS` vectors at a time.
#[simd]
fn relax_by<S: Simd, const ROWS: usize, const CHUNKS: usize>(
    simd: S,
    tile: &mut Tile,
    left: &Tile,
    right: &Tile,
) {
    // Adding by a fused multiply leaves the adders free for the minimum.
    let one = splat(simd, std::hint::black_box(1.0));
    for top in (0..SIDE).step_by(ROWS) {
        for start in (0..SIDE).step_by(CHUNKS * WIDTH) {
            let span = |chunk: usize| start + chunk * WIDTH..start + (chunk + 1) * WIDTH;
            let mut best = [[one; CHUNKS]; ROWS];
            for row in 0..ROWS {
                for chunk in 0..CHUNKS {
                    best[row][chunk] = Lanes::from_slice(simd, &tile.0[top + row][span(chunk)]);
                }
            }
            for k in 0..SIDE {
                for row in 0..ROWS {
                    let first = splat(simd, left.0[top + row][k]);
                    for chunk in 0..CHUNKS {
                        let second = Lanes::from_slice(simd, &right.0[k][span(chunk)]);
                        best[row][chunk] = best[row][chunk].min(second.mul_add(one, first));
                    }
                }
            }
            for row in 0..ROWS {
                for chunk in 0..CHUNKS {
                    best[row][chunk].store_slice(&mut tile.0[top + row][span(chunk)]);
                }
            }
        }
    }
}

fn relax(tile: &mut Tile, left: &Tile, right: &Tile) {
    match current() {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(simd) => relax_by::<_, 4, 4>(simd, tile, left, right),
        _ => dispatch!(simd => relax_by::<_, 4, 1>(simd, tile, left, right)),
    }
}

/// Writes the row of `distances` of each source. Progress is counted in sources.
pub(super) fn all_pairs(
    graph: &Graph,
    sources: &[usize],
    distances: &mut [f64],
    progress: &Progress,
) -> Result<()> {
    let (nodes, bands) = (graph.nodes(), graph.nodes().div_ceil(SIDE));
    let band_of = |band: usize| {
        let mut tiles = vec![Tile([[f64::INFINITY; SIDE]; SIDE]); bands];
        for node in band * SIDE..nodes.min((band + 1) * SIDE) {
            for (target, length) in graph.edges(node).chain([(node, 0.0)]) {
                let cell = &mut tiles[target / SIDE].0[node % SIDE][target % SIDE];
                *cell = cell.min(length);
            }
        }
        tiles
    };
    let mut tiles: Vec<_> = (0..bands).into_par_iter().map(band_of).collect();

    for k in 0..bands {
        let mut pivots = std::mem::take(&mut tiles[k]);
        // Each squaring doubles the number of edges that a path may have.
        for _ in 0..SIDE.ilog2() {
            let before = pivots[k];
            relax(&mut pivots[k], &before, &before);
        }
        let pivot = pivots[k];
        pivots.par_iter_mut().for_each(|tile| relax(tile, &pivot, &tile.clone()));
        tiles.par_iter_mut().filter(|band| !band.is_empty()).try_for_each(|band| {
            let left = band[k];
            band.iter_mut().zip(&pivots).for_each(|(tile, right)| relax(tile, &left, right));
            progress.advance(0)
        })?;
        tiles[k] = pivots;
        progress.advance(sources.len() * (k + 1) / bands - sources.len() * k / bands)?;
    }

    distances.par_chunks_mut(nodes).zip(sources).for_each(|(row, source)| {
        for (part, tile) in row.chunks_mut(SIDE).zip(&tiles[source / SIDE]) {
            part.copy_from_slice(&tile.0[source % SIDE][..part.len()]);
        }
    });
    Ok(())
}
