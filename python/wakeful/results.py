"""The types that models give back, for annotations. They are not meant to be made by hand."""

from wakeful._conformal.distribution import PredictiveDistribution
from wakeful._conformal.martingale import MartingaleRecord
from wakeful._conformal.online import Confidence, OnlineRecord, ScreeningRecord
from wakeful._conformal.regression_record import RegressionRecord
from wakeful._summary import Summary

__all__ = [
    "Confidence",
    "MartingaleRecord",
    "OnlineRecord",
    "PredictiveDistribution",
    "RegressionRecord",
    "ScreeningRecord",
    "Summary",
]
