"""The types that models give back, for annotations. They are not meant to be made by hand."""

from wakeful._conformal.distribution import PredictiveDistribution
from wakeful._conformal.martingale import MartingaleRecord
from wakeful._conformal.online import Confidence, OnlineRecord, ScreeningRecord
from wakeful._conformal.regression_record import RegressionRecord
from wakeful._experts.combination import Combination
from wakeful._experts.rates import RateResult
from wakeful._experts.trace import Trace
from wakeful._hubs.result import HubEnsemble
from wakeful._report.scorecard.accuracy import Comparison
from wakeful._summary import Summary

__all__ = [
    "Combination",
    "Comparison",
    "Confidence",
    "HubEnsemble",
    "MartingaleRecord",
    "OnlineRecord",
    "PredictiveDistribution",
    "RateResult",
    "RegressionRecord",
    "ScreeningRecord",
    "Summary",
    "Trace",
]
