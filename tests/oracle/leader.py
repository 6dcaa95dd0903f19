"""The best convex weights so far, from docs/methods/auto.md."""

from .fading import Fading
from .forecasts import solve


def best_weights(products):
    """Murty's rule on the conditions for a minimum. The first forecaster is the bank."""
    size, free = len(products), {0}
    while True:
        order = sorted(free)
        rows = [[*(products[i][j] for j in order), 1] for i in order]
        masses = dict(zip(order, solve(rows), strict=True))
        slack = [sum(products[i][j] * masses[j] for j in order) - 1 for i in range(size)]
        if not (wrong := [i for i in range(size) if masses.get(i, slack[i]) < -1e-13]):
            return [masses.get(i, 0) / sum(masses.values()) for i in range(size)]
        free ^= {wrong[0]}


class Leader:
    def __init__(self):
        self.experts, self.weights, self.rows, self.fresh = [], {}, Fading(), 0

    def challenge(self, changes):
        """`changes` say how far from the bank each expert counts as being."""
        if len(self.experts) > 32:
            return 0
        return sum(self.weights.get(m, 0) * change for m, change in changes.items())

    def learn(self, changes, error, weight):
        self.experts += [m for m in changes if m not in self.experts]
        self.rows.add((changes, error, weight), 1)
        self.fresh += 1

    def close_minibatch(self):
        if len(self.experts) > 32 or self.fresh < 4 * (len(self.experts) + 1):
            return
        everyone, rows = (
            [None, *self.experts],
            [*zip(self.rows.weights, self.rows.values, strict=True)],
        )

        def product(m, n):
            return sum(
                kept * weight * (error + changes.get(m, 0)) * (error + changes.get(n, 0))
                for kept, (changes, error, weight) in rows
            )

        if loss := product(None, None):
            products = [
                [product(m, n) / loss + 0.2 * (m == n and m is not None) for n in everyone]
                for m in everyone
            ]
            self.weights = dict(zip(everyone, best_weights(products), strict=True))
        self.rows.weights, self.fresh = [0.85 * kept for kept in self.rows.weights], 0
