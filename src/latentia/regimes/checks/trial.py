"""What both tests share: a statistic on the data, then on series drawn from the model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.bootstrap import checked_level, replicates, valid
from latentia._progress import progress_bar
from latentia._validation import generator, whole_number
from latentia.exceptions import InputError, PMCError
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.steps import needs_grid
from latentia.pmc.uncertainty.replicas import simulate_like
from latentia.regimes.guesses import without_gaps

LEAST_ROWS = 20
_LEAST_LEVEL = 1e-4


def stretches(model: PMCModel, data: Observations) -> tuple[PMCModel, Observations]:
    """Data cut at their gaps, where crossing those is dear, and the model that they then follow.

    Every replicate is cut at the same places, so a test keeps its level.
    """
    if needs_grid(model, data):
        return model.with_missingness(None), without_gaps(data)
    return model, data


def _replicate(
    statistic: Callable[[Observations], Any],
    failed: Array,
    null: PMCModel,
    data: Observations,
    rng: np.random.Generator,
) -> Any:
    try:
        return statistic(simulate_like(null, data, rng))
    except PMCError:  # counted, as a replicate that is not valid
        return failed


@dataclass(frozen=True)
class Trial:
    """The options of a bootstrap test."""

    alpha: float
    B: int | None
    seed: int
    n_jobs: int | None
    progress: bool

    def __post_init__(self) -> None:
        if checked_level("alpha", self.alpha) < _LEAST_LEVEL:
            raise InputError(f"alpha must be at least {_LEAST_LEVEL:g}, not {self.alpha:g}")
        whole_number("seed", self.seed, 0)
        if self.B is not None:  # with fewer, no p-value could be as small as alpha
            whole_number("B", self.B, math.ceil(1 / self.alpha) - 1, 1_000_000)

    def draws(
        self,
        statistic: Callable[[Observations], Any],
        observed: Any,
        p_values: Callable[[Array], Any],
        null: PMCModel,
        data: Observations,
        rounds: Sequence[int],
    ) -> Array:
        """The valid replicates of `statistic`: B of them, or as many as the answer needs.

        `rounds` are the totals at which to look, in steps of 1/(2 alpha). A test is settled once
        so many replicates have passed it that the rest cannot make it significant (Besag and
        Clifford), or if none of the first 2.5/alpha has.
        """
        totals = [self.B] if self.B else [math.ceil(n / 2 / self.alpha) - 1 for n in rounds]
        task = partial(_replicate, statistic, np.nan * np.asarray(observed), null, data)
        rng, done, pieces = generator(self.seed), 0, []
        with progress_bar(totals[-1], self.progress) as report:
            for total in sorted({max(total, 1) for total in totals}):
                tell = partial(_tell, report, [0])
                pieces.append(replicates(task, total - done, rng, self.n_jobs, tell))
                kept, done = valid(np.concatenate(pieces)), total
                if 2 * len(kept) <= done:
                    continue
                passed = np.rint(np.asarray(p_values(kept)) * (len(kept) + 1))  # with the data
                beyond_all = (passed == 1) & (len(kept) + 1 >= 2.5 / self.alpha)
                if (beyond_all | (passed > self.alpha * (totals[-1] + 1))).all():
                    break
        if 2 * len(kept) <= done:
            raise InputError(
                f"only {len(kept)} of {done} series drawn from the model can be fitted"
            )
        return kept


def _tell(report: Callable[[str], object], shown: list[int], done: int) -> None:
    for _ in range(done - shown[0]):
        report("series drawn from the model")
    shown[0] = done


def require_rows(data: Observations) -> None:
    if data.n_observed < LEAST_ROWS:
        raise InputError(f"a test needs {LEAST_ROWS} observed rows, not {data.n_observed}")


def p_text(p: float, n_replicates: int) -> str:
    """The least p-value that so many replicates allow is only a bound."""
    return f"p {'≤' if p * (n_replicates + 1) < 1.5 else '='} {p:.2g}"
