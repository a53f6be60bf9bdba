"""Removing values on purpose, and scoring how well they were recovered.

A pattern takes series in columns, (N,) or (N, d), and returns `(Y_masked, mask)`: a float copy with
NaN, and True where this call removed a value. `rate_series` is the share of the N rows that a
series loses, `rate_dataset` the share of series affected, and `offset` the protected first rows,
as a share below 1 or else a count.
"""

from latentia.missing._blocks import aligned, blackout, disjoint, overlap, scattered
from latentia.missing._canvas import mask_from_nan
from latentia.missing._draws import distribution, gaussian, mcar
from latentia.missing._error_rates import ErrorRates, error_rate_split
from latentia.missing._mechanisms import state_dependent, state_markov
from latentia.missing._scores import (
    crps_from_samples,
    crps_gaussian,
    interval_coverage,
    mae,
    mutual_information,
    pearson,
    rmse,
)

__all__ = [
    "ErrorRates", "aligned", "blackout", "crps_from_samples", "crps_gaussian", "disjoint",
    "distribution", "error_rate_split", "gaussian", "interval_coverage", "mae", "mask_from_nan",
    "mcar", "mutual_information", "overlap", "pearson", "rmse", "scattered", "state_dependent",
    "state_markov",
]  # fmt: skip
