"""Guarantees around any model's output: intervals, distributions, probabilities and drift."""

from wakeful._conformal.martingale import SimpleJumper
from wakeful._conformal.residuals import Residuals
from wakeful._conformal.venn_abers import VennAbers

__all__ = ["Residuals", "SimpleJumper", "VennAbers"]
