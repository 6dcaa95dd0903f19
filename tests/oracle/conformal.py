"""Algorithms 1 to 6, the ridge score, and Floyd's. A bag is a matrix and a list of labels."""

import math
from fractions import Fraction
from functools import partial

import numpy as np

METRICS = {
    "euclidean": lambda a, b: math.sqrt(sum((x - y) ** 2 for x, y in zip(a, b, strict=True))),
    "manhattan": lambda a, b: sum(abs(x - y) for x, y in zip(a, b, strict=True)),
    "cosine": lambda a, b: (
        1 - sum(x * y for x, y in zip(a, b, strict=True)) / (math.hypot(*a) * math.hypot(*b))
    ),
}


def distances(objects, metric):
    return [[metric(a, b) for b in objects] for a in objects]


def neighbor_graph(matrix, k=None, radius=None):
    """Edge lengths, with infinity for no edge."""

    def reach(i):
        others = sorted(d for j, d in enumerate(matrix[i]) if j != i)
        return radius if radius is not None else others[k - 1] if k <= len(others) else math.inf

    nodes = range(len(matrix))
    reaches = [reach(i) for i in nodes]
    return [
        [
            matrix[i][j] if i != j and matrix[i][j] <= max(reaches[i], reaches[j]) else math.inf
            for j in nodes
        ]
        for i in nodes
    ]


def floyd(edges, weighted=True):
    nodes = range(len(edges))
    best = [
        [0 if i == j else e if weighted or e == math.inf else 1 for j, e in enumerate(edges[i])]
        for i in nodes
    ]
    for k in nodes:
        for i in nodes:
            for j in nodes:
                best[i][j] = min(best[i][j], best[i][k] + best[k][j])
    return best


def ratio(matrix, labels, i, k):
    def mean_of_nearest(same):
        found = sorted(
            d for j, d in enumerate(matrix[i]) if j != i and (labels[j] == labels[i]) == same
        )
        total = 0
        for distance in found[:k]:
            total += distance
        return total / len(found[:k]) if found else math.inf

    near, far = mean_of_nearest(True), mean_of_nearest(False)
    return 1 if near == far else near / far if far else math.inf


def count(matrix, labels, i, k):
    others = [(d, labels[j] != labels[i]) for j, d in enumerate(matrix[i]) if j != i]
    total = Fraction(0)
    for distance, differs in others:
        closer = sum(d < distance for d, _ in others)
        tied = sum(d == distance for d, _ in others)
        total += differs * Fraction(min(max(k - closer, 0), tied), tied)
    return total


def rank(scores, categories, tie=0):
    """Of the last example: the shares of its category that score higher, and at least as high."""
    peers = [s for s, c in zip(scores, categories, strict=True) if c == categories[-1]]
    higher, level = (
        sum(s > scores[-1] + tie for s in peers),
        sum(s >= scores[-1] - tie for s in peers),
    )
    return higher / len(peers), level / len(peers)


def p_values(matrix, labels, classes, score, k, category=lambda i, label: 0, smallest=False, tie=0):
    """For the object after those of `labels`. `matrix` may run on past it."""
    size = len(labels) + 1
    matrix = [row[:size] for row in matrix[:size]]
    found = []
    for label in classes:
        bag = [*labels, label]
        scores = [score(matrix, bag, i, k) for i in range(size)]
        found.append(rank(scores, [category(i, y) for i, y in enumerate(bag)], tie)[not smallest])
    return found


def diffusion_kernel(matrix, k, classes):
    """The heat kernel of the k-nearest-neighbour graph, for distinct objects in few pieces."""
    matrix = np.array(matrix) + np.diag([math.inf] * len(matrix))
    reach = np.sort(matrix)[:, [min(k, len(matrix) - 1) - 1]]
    one_way = np.where(matrix <= reach, np.exp(-4 * matrix**2 / reach**2), 0)
    weights = (one_way + one_way.T) / 2
    degrees = weights.sum(axis=1)
    values, vectors = np.linalg.eigh(
        np.eye(len(matrix)) - weights / np.sqrt(np.outer(degrees, degrees))
    )
    pairs = max(64, 4 * classes)
    heat = np.exp(-2.75 / max(values[: 2 * classes + 1][-1], 0.001) * values[:pairs])
    if len(matrix) > pairs:
        heat -= heat[-1]
    kernel = vectors[:, :pairs] * heat @ vectors[:, :pairs].T
    return kernel / np.sqrt(np.outer(kernel.diagonal(), kernel.diagonal()))


def ridge(kernel, labels, i, classes, damping=0.3, prior=0):
    """Refits without example i."""
    kernel, rest = np.array(kernel), [j for j in range(len(labels)) if j != i]
    one_hot = np.eye(classes)[[labels[j] for j in rest]]
    fit = kernel[i, rest] @ np.linalg.solve(kernel[np.ix_(rest, rest)] + np.eye(len(rest)), one_hot)
    fit *= 1 + prior / (one_hot.sum(axis=0) + 1)
    own, other = fit[labels[i]], np.delete(fit, labels[i]).max()
    return (other - own) / (abs(other) + abs(own) + damping)


def object_kernel(gaps):
    """That of one bag. A gap is a squared Euclidean distance, or any other distance."""
    grades = sorted(
        math.floor(4 * math.log2(gap) + 0.5) for i, row in enumerate(gaps) for gap in row[:i] if gap
    )
    middle = grades[len(grades) // 4 : len(grades) - len(grades) // 4] or [0]
    scale = 2 ** (math.floor(Fraction(sum(middle), len(middle)) + Fraction(1, 2)) / 4)
    return 4 * np.exp(-np.array(gaps) / scale) + np.exp(-16 * np.array(gaps) / scale)


def kernel_ridge_p_values(gaps, labels, classes, graph=None, **options):
    """For the object after those of `labels`, with any graph's kernel added."""
    size = len(labels) + 1
    kernel = object_kernel([row[:size] for row in gaps[:size]])
    if graph is not None:
        kernel += 2 * np.array(graph)[:size, :size]
    score = partial(ridge, damping=0.4, prior=10)
    return p_values(kernel, list(labels), classes, score, len(classes), tie=1e-10, **options)


def placed_kernel(to_nodes, nodes_kernel, k):
    """Between objects outside a graph, given their distances to its nodes."""
    reach = np.sort(to_nodes)[:, [k - 1]]
    weights = np.where(to_nodes <= reach, np.exp(-4 * to_nodes**2 / reach**2), 0)
    kernel = weights @ nodes_kernel @ weights.T
    return kernel / np.sqrt(np.outer(kernel.diagonal(), kernel.diagonal()))


def distance(matrix, labels, i, k):
    nearest = sorted(d for j, d in enumerate(matrix[i]) if j != i)[:k]
    return sum(nearest) / len(nearest) if nearest else math.inf
