"""Guarantees around any model's output: sets, intervals, probabilities, thresholds and drift."""

from wakeful._conformal.intervals import Intervals
from wakeful._conformal.martingale import SimpleJumper
from wakeful._conformal.probabilities import Probabilities
from wakeful._conformal.residuals import Residuals
from wakeful._conformal.threshold import threshold
from wakeful._conformal.venn_abers import VennAbers

__all__ = ["Intervals", "Probabilities", "Residuals", "SimpleJumper", "VennAbers", "threshold"]
