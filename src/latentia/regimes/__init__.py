"""The front door: from data alone to a fitted chain."""

from latentia.regimes.api import fit, load
from latentia.regimes.outliers import find_outliers
from latentia.regimes.result import FitResult

__all__ = ["FitResult", "find_outliers", "fit", "load"]
