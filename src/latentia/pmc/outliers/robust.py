"""Fitting a chain to data with spikes: fit, flag, hide the flags, and fit again."""

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import gammainc, ndtr, ndtri

from latentia._numerics import Array, Mask
from latentia._numerics.parallel import numerical_work
from latentia._validation import whole_number
from latentia.exceptions import InputError
from latentia.margins import Held, Margin
from latentia.margins.layers import relayered
from latentia.pmc.estimation.direct import mle
from latentia.pmc.estimation.iterative import ice, sem
from latentia.pmc.estimation.multistart import Progress
from latentia.pmc.estimation.trace import IceTrace
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.observing import observe
from latentia.pmc.outliers.flags import OutlierFlags, check_flagging, flag_outliers

_ESTIMATORS = {"ice": ice, "sem": sem, "mle": mle}


@dataclass
class RobustFit:
    """`mask` is the rows hidden from the last fit, and `flags` what that fit says of all rows."""

    model: PMCModel
    trace: IceTrace
    mask: Mask
    flags: OutlierFlags
    masks: list[Mask] = field(default_factory=list)
    traces: list[IceTrace] = field(default_factory=list)
    converged: bool = False  # whether the flags equal the mask


def _running_median(y: Array, reach: int) -> Array:
    from scipy.ndimage import median_filter  # slow to import

    # Mirrored here, since SciPy reads outside a series that is shorter than the window.
    return median_filter(np.pad(y, reach, "reflect"), 2 * reach + 1)[reach:-reach]


def screen(data: Observations, deviations: float = 4.0) -> Mask:
    """Rows far from the median of their neighbours: a first look for spikes, with no model."""
    y, mask = data.y[data.observed], np.zeros(len(data), dtype=bool)
    if len(y) > 20:
        misses = np.abs(y - _running_median(y, 5))
        steps = np.abs(np.diff(y, prepend=y[1]))
        # Either scale can be 0 or too small: misses on a smooth series, steps on a rounded one.
        scales = _running_median(misses, 30) * 1.6, _running_median(steps, 30) * 1.05
        least = np.quantile(steps[steps > 0], 0.3) if steps.any() else 0.0
        mask[data.observed] = misses > deviations * np.maximum(np.maximum(*scales), least)
    return mask


def hide(data: Observations, mask: Mask) -> Observations:
    return data.taken(slice(None), data.lengths, np.where(mask, np.nan, data.y))


def untrimmed(model: PMCModel, data: Observations, level: float) -> PMCModel:
    """The model with its margins widened by what they lost when tails of `level` were hidden."""
    if level <= 0 or model.margins[0].lattice or not model.margins[0].ordered:
        return model
    kept_variance = gammainc(1.5, ndtri(level / 2) ** 2 / 2) / (1 - level)
    z = np.linspace(-6, 6, 121)
    weights, levels = 1e4 * np.exp(-z * z / 2), ndtr(z / math.sqrt(kept_variance))
    inside = (levels > 1e-12) & (levels < 1 - 1e-12)

    def widened(law: Margin) -> Margin:
        core = law.layer(Held) or law.core
        return relayered(
            law, core=core.fit(core.ppf(levels[inside]), weights[inside], data.floor).core
        )

    return model.replace(margins=tuple(map(widened, model.margins)))


@numerical_work()
def robust_estimate(
    model: PMCModel,
    Y: Any,
    estim_cfg: Mapping[str, Any] | None = None,
    *,
    algorithm: str = "ice",
    flag_cfg: Mapping[str, Any] | None = None,
    max_rounds: int = 10,
    initial_mask: Any = None,
    progress_cb: Progress | None = None,
) -> RobustFit:
    """Estimate from `model` with the outliers hidden, until they are the rows that the fit flags.

    The first fit hides `initial_mask`, by default the rows that stand far from their neighbours, so
    that spikes cannot take a state. Every round tests all rows again, and restarts from `model`.
    Hiding tails narrows the margins, which are widened again by that known amount.
    """
    data, settings = observe(model, Y), dict(estim_cfg or {})
    if algorithm not in _ESTIMATORS:
        raise InputError(f"algorithm must be ice, sem or mle, not {algorithm!r}")
    tables = {"ice": ["ice"], "sem": ["ice", "sem"], "mle": []}[algorithm]
    given = {key: value for name in tables for key, value in model.table(name).items()} | settings
    if given.get("missingness", "model") != "ignorable" and (
        model.missingness or given.get("missingness", "model") != "model"
    ):
        raise InputError("hidden outliers would count as missing rows: use an ignorable mechanism")
    check_flagging(data)
    flagging = {"gap_nodes": given.get("gap_nodes"), **(flag_cfg or {})}
    if unknown := flagging.keys() - list(inspect.signature(flag_outliers).parameters)[2:]:
        raise InputError(f"flag_cfg has the unknown key {unknown.pop()!r}")
    mask = screen(data) if initial_mask is None else np.asarray(initial_mask, dtype=bool)
    if mask.shape != data.missing.shape:
        raise InputError(f"initial_mask must have one value for each of the {len(data)} rows")
    masks, traces, level = [mask & ~data.missing], [], 0.0
    for _ in range(whole_number("max_rounds", max_rounds, 0) + 1):
        fitted, trace = _ESTIMATORS[algorithm](model, hide(data, masks[-1]), settings, progress_cb)
        if given.get("fit_margins", algorithm == "mle"):
            fitted = untrimmed(fitted, data, level)
        traces.append(trace)
        flags = flag_outliers(fitted, data, **flagging)
        if (converged := np.array_equal(flags.flagged, masks[-1])) or len(traces) > max_rounds:
            break
        masks.append(flags.flagged)
        level = flags.threshold
    return RobustFit(fitted, trace, masks[-1], flags, masks, traces, converged)
