"""The smoothest eigenvectors of a neighbour graph, and the diffusion coordinates made of them."""

import math
from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from wakeful import _core, _distances, _limits
from wakeful._inputs.arrays import Floats, first

_LEAST_PAIRS, _PAIRS_PER_CLASS = 64, 4
_DECAY, _LEAST_EIGENVALUE = 2.75, 1e-3
# Each piece has a column of its own while these allow.
_MOST_PIECES, _MOST_PIECE_CELLS = 1024, 2**25
_TOLERANCE = 1e-5
# A filter favours one vector over another by no more, so that their Gram matrix stays regular.
_MOST_GROWTH = 1e5
# A polynomial of this degree tells apart eigenvalues far closer than the kernel does.
_MOST_DEGREE = 600


def diffusion_coordinates(graph: _core.Graph, n_neighbors: int, classes: int) -> Floats:
    """A row of length 1 for each node, whose products are the heat kernel of the graph.

    Each piece of the graph has an eigenvalue 0, whose vector is known. At most `classes` of those
    count among the pairs taken, so that many small pieces cannot crowd out a large one's shape.
    """
    laplacian = _core.Laplacian(graph, n_neighbors)
    pieces, piece_of = connected_components(_distances.as_sparse(graph), directed=False)
    roots = laplacian.root_degrees()
    roots /= np.sqrt(np.bincount(piece_of, roots**2))[piece_of]
    null = csr_matrix((roots, (piece_of, np.arange(graph.nodes))))

    zeros = min(pieces, classes)
    wanted = max(_LEAST_PAIRS, _PAIRS_PER_CLASS * classes) - zeros
    # BLAS's idle threads would spin against the core's, and their number would change the rounding.
    with _thread_pools().limit(limits=1, user_api="blas"):
        values, vectors = _lowest_pairs(laplacian, null, wanted)
    spectrum = np.r_[np.zeros(zeros), values]
    time = _DECAY / max(spectrum[min(2 * classes, len(spectrum) - 1)], _LEAST_EIGENVALUE)
    heat = np.exp(-time * np.r_[0, values])
    if graph.nodes - pieces > wanted:
        # The last pair then weighs nothing, so a tie with those left out does no harm. If it ties
        # with 0 as well, the pieces alone remain.
        heat -= min(heat[-1], 1 - 1e-9)
    weights = np.sqrt(heat.clip(0))
    vectors *= weights[1:, None]
    directions = _directions(pieces, graph.nodes)
    coordinates = np.pad(directions, [(0, 0), (0, len(vectors))])[piece_of]
    coordinates *= weights[0] * roots[:, None]
    coordinates[:, directions.shape[1] :] = vectors.T
    coordinates /= np.sqrt(np.einsum("ij,ij->i", coordinates, coordinates))[:, None]
    return np.ascontiguousarray(coordinates)


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def _directions(pieces: int, nodes: int) -> Floats:
    """A unit vector for each piece. Of very many, they are only nearly orthogonal."""
    columns = min(_MOST_PIECES, max(_MOST_PIECE_CELLS // nodes, _LEAST_PAIRS))
    if pieces <= columns:
        return np.eye(pieces)
    return np.where(np.random.RandomState(0).rand(pieces, columns) < 0.5, -1, 1) / math.sqrt(
        columns
    )


def _lowest_pairs(laplacian: _core.Laplacian, null: Any, wanted: int) -> tuple[Floats, Floats]:
    """The lowest eigenvalues besides those of the rows of `null`, and their vectors as rows.

    This is subspace iteration with Chebyshev filters. Unlike Lanczos's method it finds every copy
    of a repeated eigenvalue.
    """
    (pieces, nodes), block = null.shape, 8 * math.ceil(wanted * 1.5 / 8)

    def filtered(vectors: Floats, cut: float, degree: int) -> Floats:
        return laplacian.filter(vectors, cut, degree).reshape(vectors.shape)

    def squared_errors(values: Floats, vectors: Floats) -> Any:
        errors = filtered(vectors, 0, 1)
        errors -= (1 - values[:, None]) * vectors
        return np.einsum("ij,ij->i", errors, errors)

    whole = nodes - pieces <= 3 * block
    what = f"the diffusion kernel of {nodes:,} objects"
    _limits.require_memory(32 * nodes * (nodes if whole else block), what, "use fewer objects")
    if whole:
        values, columns = np.linalg.eigh(np.eye(nodes) - filtered(np.eye(nodes), 0, 1))
        return values[pieces:][:wanted], columns.T[pieces:][:wanted].copy()

    null = null.toarray() if pieces <= 16 else null
    vectors = np.random.RandomState(0).random_sample((block, nodes)) - 0.5
    cut, spent, settled = 0.2, 0, 0
    while True:
        degree = math.ceil(math.acosh(_MOST_GROWTH) / math.acosh((2 + cut) / (2 - cut)))
        degree = min(degree, _MOST_DEGREE // 3)
        vectors[settled:] = filtered(vectors[settled:], cut, degree)
        vectors[settled:] -= (vectors[settled:] @ null.T) @ null
        try:
            values, vectors = _ritz_pairs(vectors, filtered(vectors, 0, 1))
        except np.linalg.LinAlgError:  # a many-fold eigenvalue lay at a root of the filter
            vectors = np.linalg.qr(vectors.T)[0].T.copy()
            vectors -= (vectors @ null.T) @ null
            values, vectors = _ritz_pairs(vectors, filtered(vectors, 0, 1))
        # Pairs near the last weigh little, and need be no more accurate than that.
        shares = (1 - values[:wanted] / max(values[wanted - 1], _LEAST_EIGENVALUE)).clip(0)
        rough = first(squared_errors(values[:wanted], vectors[:wanted]) * shares > _TOLERANCE**2)
        if rough is None or (spent := spent + degree) >= _MOST_DEGREE:
            return values[:wanted].clip(0), vectors[:wanted]
        cut, settled = float(np.clip(values[-1], 1e-5, 1.9)), rough


def _ritz_pairs(vectors: Floats, smoothed: Floats) -> tuple[Floats, Floats]:
    """The best approximations to eigenpairs in the span of `vectors`, given S times them."""
    gram = vectors @ vectors.T
    whiten = np.linalg.inv(np.linalg.cholesky(gram))
    values, rotation = np.linalg.eigh(whiten @ (gram - vectors @ smoothed.T) @ whiten.T)
    return values, rotation.T @ whiten @ vectors
