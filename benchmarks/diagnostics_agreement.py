"""The largest gap between each statistic and awesomepmc's, over seeded cases."""

import copy
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import pmcprg.copulas
import pmcprg.diagnostics
import pmcprg.pmc
from pmcprg.diagnostics import model_selection

from benchmarks.models import chain
from latentia import copulas, diagnostics, pmc

HEADER = "| Statistic | Largest gap |\n|---|--:|"
CASES = 20


class Side:
    """One library's names."""

    def __init__(self, *modules: Any) -> None:
        for module in modules:
            vars(self).update({name: getattr(module, name) for name in dir(module)})


OURS = Side(copulas, pmc, diagnostics)
PEER = Side(pmcprg.copulas, pmcprg.pmc, model_selection, pmcprg.diagnostics)


def _pairs(rng: np.random.Generator) -> np.ndarray:
    return copulas.CopulaGH(rng.uniform(0.1, 0.7)).sample(int(rng.integers(20, 400)), rng)


def _mks_2samp(side: Any, rng: np.random.Generator) -> list:
    """The peer takes corners from the first sample alone, so it is run both ways round."""
    d = rng.integers(1, 5)
    a, b = rng.normal(size=(60, d)), rng.normal(size=(45, d))
    ways = [(a, b)] if side is OURS else [(a, b), (b, a)]
    bounds = [side.mks_2samp(a, b, asymptotic=flag).critical_value for flag in (False, True)]
    return [max(side.mks_2samp(*way).statistic for way in ways), *bounds]


def _mks_1samp(side: Any, rng: np.random.Generator) -> list:
    """The sample lies low, so that the largest gap is not at a left limit, which the peer omits."""
    sample = rng.random((80, rng.integers(1, 4))) ** 3
    results = [side.mks_1samp(sample, np.prod, asymptotic=flag) for flag in (False, True)]
    return [[result.statistic, result.critical_value] for result in results]


def _comparisons(test: str, side: Any, rng: np.random.Generator) -> list:
    uv = _pairs(rng)
    a, b = (family(0.4).logpdf_array(uv) for family in (copulas.CopulaGH, copulas.CopulaFrank))
    a[3] = b[3]
    weightings = None, rng.random(len(a)) * (rng.random(len(a)) > 0.1), rng.integers(3, size=len(a))
    settings = weightings, ("none", "akaike", "schwarz"), (0, 3, "auto"), ("sum", "kish")
    results = [
        getattr(side, test)(a, b, w, k_a=2, correction=correction, bandwidth=lags, n_eff=size)
        for w, correction, lags, size in itertools.product(*settings)
    ]
    return [[r.statistic, r.p_value, r.estimate, r.sd, r.n_eff, r.bandwidth] for r in results]


def _vuong_on_ranks(side: Any, rng: np.random.Generator) -> float:
    uv, fits = _pairs(rng), (side.CopulaGH(tau_k=0.4), side.CopulaClayton(tau_k=0.4))
    du, dv = side.margin_correction_derivatives(*fits, uv)
    a, b = (fit.logpdf_array(uv) for fit in fits)
    return side.vuong_test(
        a, b, rng.random(len(a)), ranks=True, uv=uv, dm_du=du, dm_dv=dv
    ).statistic


def _omega2(side: Any, rng: np.random.Generator) -> list:
    result = side.omega2_test(*rng.random((3, 200)))
    return [result.statistic, result.omega2, result.sd, result.bandwidth]


def _sets(side: Any, rng: np.random.Generator) -> list:
    logs = dict(zip("abcd", rng.normal([[0], [0.1], [0.2], [0.3]], size=(4, 200)), strict=True))
    sets = [side.confidence_set(logs, adjust=adjust) for adjust in (None, "holm", "bonferroni")]
    levels = [p for found in sets for _, p in sorted(found.p_adjusted.items())]
    return [*side.comparison_matrix(logs).statistic.flat, *levels, *(len(s.members) for s in sets)]


def _on_copula(side: Any, rng: np.random.Generator) -> list:
    x, y = _pairs(rng).T
    tests = side.radial_symmetry_test, side.exchangeability_test
    direct = side.radial_symmetry_statistic, side.exchangeability_statistic
    return [test(x, y, B=1).statistic for test in tests] + [f(x, y) for f in direct]


def _rosenblatt(side: Any, rng: np.random.Generator) -> list:
    x, y = _pairs(rng).T
    families = side.CopulaGH, side.CopulaClayton, side.CopulaGaussian
    U, V = side.rosenblatt_transform(x, y, side.CopulaClayton(tau_k=0.3))
    fitted = [side.rosenblatt_gof_test(x, y, family, B=1).statistic for family in families]
    return [*V, side.rosenblatt_statistic(U, V), *fitted]


def _multipliers(side: Any, rng: np.random.Generator) -> np.ndarray:
    values, u = [], pmc.simulate(pmc.PMCModel.from_dict(chain("HMC-DN")), 500, rng)[1]
    u = (np.argsort(np.argsort(u)) + 1) / 501
    for kernel, law in itertools.product(side.MULTIPLIER_KERNELS, side.MULTIPLIER_LAWS):
        values += [
            side.draw_multipliers(30, 3, rng, law, block_length=4, kernel=kernel).ravel(),
            side.multiplier_autocorrelation(5, kernel),
            [side.auto_block_length(u[:-1], u[1:], kernel=kernel)],
        ]
    return np.concatenate(values)


def _chain(side: Any, rng: np.random.Generator) -> tuple:
    tables = chain("PMC", pair=bool(rng.integers(2)))
    return side.PMCModel.from_dict(tables), *pmc.simulate(pmc.PMCModel.from_dict(tables), 200, rng)


def _pseudo_observations(side: Any, rng: np.random.Generator) -> np.ndarray:
    model, x, y = _chain(side, rng)
    F, xi = side.margin_cdfs(model, y), rng.random((199, 2, 2))
    parts = [F, *side.copula_pseudo_obs(F, xi, 0, 1), *side.margin_pit_dual(F, xi, 1, 0)]
    parts += [side.margin_sample(y, x, key) for key in side.margin_keys(model)]
    return np.concatenate(parts, axis=None)


def _pair_fits(side: Any, rng: np.random.Generator) -> list:
    model, _, y = _chain(side, rng)
    options = {"estimated": False} if side is OURS else {}
    found = side.ice_pair_comparisons(model, y, criterion="bic", **options)
    return [found[pair] for pair in np.ndindex(2, 2)]


def _pair_comparisons(side: Any, rng: np.random.Generator) -> np.ndarray:
    parts = []
    for pair in _pair_fits(side, rng):
        parts += [pair.sum_weights, *pair.scores.values(), *pair.log_likelihood.values()]
        parts += [pair.vs_runner_up.statistic, pair.vs_runner_up.p_value, pair.matrix.statistic]
    return np.concatenate(parts, axis=None)


def _at_peer_fits(side: Any, rng: np.random.Generator) -> np.ndarray:
    """Our optimiser alone is replaced, by the parameters that the peer reports."""
    fits = [
        (copulas.FAMILIES[name](**params), None)
        for pair in _pair_fits(PEER, copy.deepcopy(rng))
        for name, params in pair.params.items()
    ]
    with mock.patch("latentia.diagnostics.pairs.maximise", side_effect=fits):
        return _pair_comparisons(side, rng)


def _pair_likelihoods(side: Any, rng: np.random.Generator) -> list:
    return [value for pair in _pair_fits(side, rng) for value in pair.log_likelihood.values()]


CHECKS: dict[str, Callable[[Any, np.random.Generator], Any]] = {
    "`mks_1samp` and its bounds": _mks_1samp,
    "`mks_2samp` and its bounds": _mks_2samp,
    "Neyman components": lambda side, rng: side.neyman_components(rng.random(99)).components,
    "Vuong": partial(_comparisons, "vuong_test"),
    "Vuong on ranks": _vuong_on_ranks,
    "Clarke": partial(_comparisons, "clarke_test"),
    "ω²": _omega2,
    "matrices and pairwise sets": _sets,
    "radial symmetry and exchangeability": _on_copula,
    "Rosenblatt": _rosenblatt,
    "multipliers": _multipliers,
    "pseudo-observations": _pseudo_observations,
    "`ice_pair_comparisons`, at the peer's fitted parameters": _at_peer_fits,
    "`ice_pair_comparisons`, after each side's own fits": _pair_comparisons,
}


def _gaps(check: Callable[[Any, np.random.Generator], Any]) -> np.ndarray:
    gaps = [
        np.subtract(*(check(side, np.random.default_rng(seed)) for side in (OURS, PEER)))
        for seed in range(CASES)
    ]
    return np.concatenate(gaps, axis=None)


def rows() -> Iterator[str]:
    for name, check in CHECKS.items():
        yield f"| {name} | {np.abs(_gaps(check)).max():.0e} |"
    leads = _gaps(_pair_likelihoods)
    yield f"| the log-likelihood of those fits, where ours is higher | {leads.max():.0e} |"
    yield f"| the same, where the peer's is higher | {max(-leads.min(), 0):.0e} |"
