"""Sums that forget, worked out afresh from the whole history."""


class Fading:
    def __init__(self):
        self.values, self.weights = [], []

    def add(self, value, keep):
        self.values.append(value)
        self.weights = [weight * keep for weight in self.weights] + [1]

    def total(self):
        return sum(w * value for w, value in zip(self.weights, self.values, strict=True))

    def count(self):
        return sum(self.weights)

    def mean(self, guess=0, guesses=0):
        """The mean, as if `guess` had also been seen `guesses` times."""
        count = self.count() + guesses
        return (self.total() + guess * guesses) / count if count else 0
