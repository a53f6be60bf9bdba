"""Find hidden structure in measured sequences.

`fit` is the front door for series, `fit_population` for those of many individuals, `segment` for
images and `fit_subjects` for tables of trials. `pmc` holds the chains beneath the first three, and
`copulas` their dependence laws.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [
    "FitResult", "Segmentation", "copulas", "find_outliers", "fit", "images", "io", "load",
    "missing", "plots", "pmc", "read_table", "segment",
]  # fmt: skip
__all__ += ["cognitive", "diagnostics", "disk", "fit_subjects", "from_hmmlearn", "hier"]
__all__ += ["fit_population", "on_cluster", "population"]

# The numerical libraries take a second to import, so everything is loaded on first use.
_HOMES = {"FitResult": "regimes", "fit": "regimes", "load": "regimes", "read_table": "io"}
_HOMES |= {"Segmentation": "segmentation", "segment": "segmentation", "find_outliers": "regimes"}
_HOMES |= {"fit_subjects": "subjects", "from_hmmlearn": "interop.hmmlearn"}
_HOMES |= {"fit_population": "population", "on_cluster": "_numerics.parallel"}
_HOMES |= {"RegimeModel": "interop.estimator"}  # not in __all__, since scikit-learn is optional

if TYPE_CHECKING:
    from latentia import (
        cognitive,
        copulas,
        diagnostics,
        disk,
        hier,
        images,
        io,
        missing,
        plots,
        pmc,
        population,
    )
    from latentia._numerics.parallel import on_cluster
    from latentia.interop.estimator import RegimeModel as RegimeModel
    from latentia.interop.hmmlearn import from_hmmlearn
    from latentia.io import read_table
    from latentia.population import fit_population
    from latentia.regimes import FitResult, find_outliers, fit, load
    from latentia.segmentation import Segmentation, segment
    from latentia.subjects import fit_subjects


def __getattr__(name: str) -> Any:
    if name not in __all__ and name not in _HOMES:
        raise AttributeError(f"module 'latentia' has no attribute {name!r}")
    module = importlib.import_module(f"latentia.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
