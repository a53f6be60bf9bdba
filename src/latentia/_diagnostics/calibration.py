"""What the tests on an empirical copula share: their options, their data and their result."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from latentia._diagnostics import multipliers
from latentia._diagnostics.inputs import vector
from latentia._numerics import Array, Indices
from latentia._numerics.bootstrap import GROUP, checked_level, monte_carlo_p, replicates, valid
from latentia._numerics.compiled import kernel
from latentia._numerics.quadrants import GROUP_LANES
from latentia._numerics.ranks import places
from latentia._numerics.registers import add_row, scratch
from latentia._validation import generator, one_of, whole_number
from latentia.copulas.observations import Observations
from latentia.exceptions import InputError

MIN_N = 4
MULTIPLIERS = ("multiplier", "dependent-multiplier")


@kernel
def _centre(lanes: tuple[int, ...], z: Array) -> None:
    mean = scratch(lanes, len(lanes))
    mean[:] = 0
    for row in range(len(z)):
        add_row(lanes, mean, 0, 1 / len(z), z, row)
    for row in range(len(z)):
        add_row(lanes, z, row, -1.0, mean, 0)


@kernel
def _squares(lanes: tuple[int, ...], values: Array) -> Array:
    totals = scratch(lanes, len(lanes))
    totals[:] = 0
    for row in range(len(values)):
        for lane in range(len(lanes)):
            totals[lane] += values[row, lane] ** 2
    return totals.copy()


@dataclass
class Calibration:
    """How the null law of a statistic is to be drawn."""

    B: int
    seed: Any
    alpha: float
    bootstrap: str
    multiplier: str
    block_length: Any
    block_kernel: str
    n_jobs: int | None

    def ranked(
        self, x: ArrayLike, y: ArrayLike, weights: Any, bootstraps: Collection[str]
    ) -> Observations | None:
        """Check everything, settle the block length, and rank the pairs; None if they are few."""
        if weights is not None:
            raise InputError(
                "this test takes no weights: for a chain, put its statistic in parametric_bootstrap"
            )
        self.B, self.alpha = whole_number("B", self.B, 1), checked_level("alpha", self.alpha)
        one_of("bootstrap", self.bootstrap, ("auto", *bootstraps, *MULTIPLIERS))
        one_of("multiplier", self.multiplier, multipliers.MULTIPLIER_LAWS)
        one_of("block_kernel", self.block_kernel, multipliers.MULTIPLIER_KERNELS)
        x = vector("x", x)
        y, self.n = vector("y", y, len(x)), len(x)
        if self.block_length != "auto":
            whole_number('block_length, unless it is "auto",', self.block_length, 1)
        if self.n < MIN_N or self.bootstrap in ("parametric", "multiplier"):
            self.block_length = 1
        if self.n < MIN_N:
            return None
        sample = Observations.of(np.column_stack([x, y]), None, pseudo_obs=False)
        changes = np.diff([x, y])
        in_order = ((changes >= 0).all(axis=1) | (changes <= 0).all(axis=1)).any()
        if self.block_length == "auto" and in_order:  # rows sorted by a column are not a series
            self.block_length = 1
        elif self.block_length == "auto":
            kernel = self.block_kernel if self.bootstrap in MULTIPLIERS else "bartlett"
            self.block_length = multipliers.auto_block_length(sample.u.p, sample.v.p, kernel=kernel)
        whole_number("block_length", self.block_length, 1, self.n // 2)
        return sample

    def untied(self, sample: Observations) -> Indices:
        """(2, n) ranks from 0, with ties broken at random: a tie would pass for misfit."""
        rng, ranks = generator(self.seed), []
        for side in sample.rankings:
            keys = side.keys
            if (side.reach - side.below > 1).any():
                keys = places(np.argsort(keys + rng.random(self.n) / 2))
            ranks.append(keys)
        return np.array(ranks)

    def multiplied(self, process: Callable[[Array], Array]) -> Array:
        """Replicates of Σ_i G_i²/n², where `process` turns (n, GROUP) multipliers into G."""
        weights = multipliers.multiplier_weights(self.block_length, self.block_kernel)
        length = self.n + len(weights) - 1

        def finish(keys: Array) -> Array:
            z = multipliers.keyed_normals(np.resize(keys, GROUP), length)
            z = multipliers.smoothed(z if self.multiplier == "normal" else np.sign(z), weights)
            _centre(GROUP_LANES, z := np.ascontiguousarray(z))
            return _squares(GROUP_LANES, process(z))[: len(keys)] / self.n**2

        def draw(rng: np.random.Generator) -> Any:
            return np.uint64(rng.bit_generator.random_raw())

        return replicates(draw, self.B, self.seed, self.n_jobs, finish=finish)

    def fields(self, statistic: float = math.nan, draws: Array | None = None) -> dict[str, Any]:
        """The fields that the results share. Without draws there is no verdict."""
        p_value = math.nan if draws is None else monte_carlo_p(statistic, draws)
        return {
            "statistic": statistic,
            "p_value": p_value,
            "reject": p_value < self.alpha,
            "n_valid": 0 if draws is None else len(valid(draws)),
        } | {key: getattr(self, key) for key in ("alpha", "n", "B", "bootstrap", "block_length")}
