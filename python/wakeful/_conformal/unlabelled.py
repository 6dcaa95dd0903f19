"""The label -1, by which scikit-learn's semi-supervised estimators know objects that have none."""

import numbers
from collections.abc import Collection, Hashable


def minus_one_is_a_mark(labels: Collection[Hashable], classes: Collection[Hashable]) -> bool:
    """`classes` are those declared or learned before. -1 is a class if it is among them, or stands
    beside nothing but +1, or beside other negative numbers."""
    others = {*labels, *classes} - {-1}
    negative = any(isinstance(label, numbers.Real) and label < 0 for label in others)
    return -1 in labels and -1 not in classes and not others <= {1} and not negative
