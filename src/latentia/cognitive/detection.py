"""Signal detection with equal variances, for old and new items."""

from typing import Any

import numpy as np
from scipy import special

import latentia._numerics.special  # noqa: F401  (lets compiled code call `log_ndtr`)
from latentia._validation import generator
from latentia.cognitive.arrays import FitFunction, Grid, described, grid_of
from latentia.cognitive.columns import Column
from latentia.cognitive.mechanism import Mechanism, numbers
from latentia.cognitive.model import Model
from latentia.cognitive.ranges import FREE
from latentia.cognitive.replay import simulate, task_shape


def _step(p: Any, s: Any, t: Any) -> float:
    s.margin = p.dprime * (t.is_old - 0.5) - p.criterion
    signed = s.margin if t.resp_old else -s.margin
    kind = 2 * t.is_old + t.resp_old  # there are only four kinds of trial, so remember each
    if s._margins[kind] != signed:
        s._margins[kind], s._log_p[kind] = signed, special.log_ndtr(signed)
    return s._log_p[kind]


_COLUMNS = {"is_old": Column(2, (["new", "old"],)), "resp_old": Column(2, (["new", "old"],), True)}
_MECHANISM = Mechanism(
    _step,
    numbers("dprime criterion"),
    np.dtype([(name, "i8") for name in _COLUMNS]),
    outputs={"margin": 0.0, "_margins": np.full(4, np.nan), "_log_p": np.zeros(4)},
)
_RANGES = {"dprime": FREE, "criterion": FREE}
_MODEL = Model("sdt", _MECHANISM, _RANGES, list(_RANGES), _COLUMNS, lambda _: {"dprime": 1.0})


def _report(grid: Grid) -> dict[str, Any]:
    return {"p_old": grid.chances[..., 1]}


def sdt_sim(params: Any, ntrials: int = 200, seed: Any = None) -> dict[str, Any]:
    """Half the items are old. The answer is "old" when the `evidence` exceeds the criterion."""
    natural, shape, rng = _MODEL.checked(params), task_shape(1, ntrials), generator(seed)
    is_old = rng.random((len(natural), *shape)).argsort() < ntrials // 2
    records = simulate(_MODEL, natural, shape, {"is_old": is_old}, {}, rng)[:, 0]
    grid, side = grid_of(_MODEL, natural, records), 2 * records["resp_old"] - 1
    # The noise, given on which side of the criterion it left the evidence.
    noise = -side * special.ndtri_exp(-rng.exponential(size=side.shape) - grid.nll)
    data = {name: records[name] for name in _COLUMNS} | _report(grid)
    return {"params": natural, **data, "evidence": grid["margin"] + natural[:, 1:] + noise}


sdt_fit = FitFunction(_MODEL.itself, list(_COLUMNS), _report)
sdt_model = described("Signal detection, for old and new items.", sdt_sim, sdt_fit)
