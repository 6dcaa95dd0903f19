"""Conformal regression, Venn-Abers and the Simple Jumper, by refitting and enumeration."""

import itertools
import math
from fractions import Fraction

import numpy as np


def residual_lines(X, y, x, penalty, studentised, intercept):
    """A and B such that the residuals are A + B v when x has the label v. Its own is last."""
    X = np.vstack([X, x])
    penalties = np.sqrt(penalty) * np.eye(X.shape[1])
    if intercept:
        X, penalties = np.c_[np.ones(len(X)), X], np.c_[np.zeros(len(penalties)), penalties]
    hat = X @ np.linalg.pinv(np.vstack([X, penalties]), 1e-12)[:, : len(X)]
    maker = np.eye(len(X)) - hat
    if studentised:
        maker /= np.sqrt(maker.diagonal())[:, None]
    return maker[:, :-1] @ y, maker[:, -1]


def sides(lines, label):
    """How many residuals are at most the new one, and how many at least, itself included."""
    residuals = lines[0] + lines[1] * label
    gaps, near = residuals - residuals[-1], 1e-9 * (1 + abs(residuals[-1]))
    return int((gaps <= near).sum()), int((gaps >= -near).sum())


def crossings(lines):
    A, B = lines
    return sorted((A[i] - A[-1]) / (B[-1] - B[i]) for i in range(len(A) - 1) if B[i] != B[-1])


def interval(lines, epsilon):
    """The hull of the labels that conform, by trying each crossing and one beyond each end."""
    points = crossings(lines)
    far = 1e3 * (1 + max(map(abs, points), default=0))
    inside = [
        end
        for end in [-math.inf, *points, math.inf]
        if Fraction(min(sides(lines, np.clip(end, -far, far))), len(lines[0])) > epsilon / 2
    ]
    return inside[0], inside[-1]


def split_radius(residuals, epsilon):
    """The largest size whose p-value is above epsilon."""
    sizes = [abs(residual) for residual in residuals]
    return max(
        size
        for size in [*sizes, math.inf]
        if Fraction(sum(other >= size for other in sizes) + 1, len(sizes) + 1) > epsilon
    )


def isotonic_at(pairs, score):
    """The max-min formula for isotonic regression."""
    scores = sorted({s for s, _ in pairs})

    def mean(low, high):
        labels = [label for s, label in pairs if low <= s <= high]
        return Fraction(sum(labels), len(labels))

    return max(
        min(mean(low, high) for high in scores if high >= score) for low in scores if low <= score
    )


def venn_abers(pairs, score):
    return [float(isotonic_at([*pairs, (score, label)], score)) for label in (0, 1)]


def simple_jumper(p_values, jump, bets):
    """The mean capital over every path of bets."""
    total = 0
    for path in itertools.product(range(len(bets)), repeat=len(p_values)):
        chance = math.prod(
            (1 - jump) * (a == b) + jump / len(bets) for a, b in itertools.pairwise(path)
        )
        gain = math.prod(1 + bets[e] * (p - 0.5) for e, p in zip(path, p_values, strict=True))
        total += chance * gain / len(bets)
    return total


def label_score(name, probabilities, label):
    own = probabilities[label]
    return 1 - own if name == "lac" else sum(p for p in probabilities if p > own)


def split_p_value(peers, score, weight):
    """`peers` are pairs of a score and a weight."""
    total = weight + sum(w for _, w in peers)
    return Fraction(weight + sum(w for s, w in peers if s >= score), total) if total else 1


def binomial_tail(at_most, trials, chance):
    return sum(
        math.comb(trials, k) * chance**k * (1 - chance) ** (trials - k) for k in range(at_most + 1)
    )
