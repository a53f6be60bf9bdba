"""The tests of `latentia.diagnostics`, against awesomepmc, with the same number of replicates."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pmcprg.copulas
import pmcprg.diagnostics as peer
import pmcprg.pmc

from benchmarks.harness import compare
from benchmarks.models import chain
from latentia import copulas, diagnostics, pmc


def _same_statistic(ours: Any, theirs: Any) -> bool:
    return abs(ours.statistic - theirs.statistic) < 1e-9


def _copula_test(name: str, n: int, bootstrap: str | None) -> str:
    """With no `bootstrap`, each side uses its default."""
    x, y = copulas.CopulaClayton(0.4).sample(n, seed=2).T
    options = {"bootstrap": bootstrap} if bootstrap else {}
    ours, theirs = (
        partial(getattr(tests, name), x, y, *[home.CopulaClayton] * ("gof" in name), **options)
        for tests, home in ((diagnostics, copulas), (peer, pmcprg.copulas))
    )
    work = f"`{name}`, {bootstrap or 'default'}, n = {n:,}"
    return compare(work, ours, "awesomepmc", theirs, _same_statistic)


def _mks(n: int, d: int) -> str:
    a, b = np.random.default_rng(0).normal(size=(2, n, d))
    swapped = peer.mks_2samp(b, a).statistic  # the peer's statistic is one half of ours

    def agree(ours: Any, theirs: Any) -> bool:
        return abs(ours.statistic - max(theirs.statistic, swapped)) < 1e-9

    ours, theirs = (partial(tests.mks_2samp, a, b) for tests in (diagnostics, peer))
    return compare(f"`mks_2samp`, n = {n:,}, d = {d}", ours, "awesomepmc", theirs, agree)


def _neyman(tests: Any, chains: Any, model: Any, y: np.ndarray, rng: Any) -> dict:
    """Each margin's components, on the rows that are classified to it."""
    labels = chains.classify(model, y)[0]
    F = tests.margin_cdfs(model, y)
    squares = [tests.neyman_components(F[labels == k, k, 0]).squares for k in range(2)]
    return dict(enumerate(np.ravel(squares)))


def _bootstrap(n: int, refit: bool) -> str:
    """The peer never refits, so the row with refits gives it less to do."""
    start = pmc.PMCModel.from_dict(chain("HMC-DN", "Clayton"))
    y = pmc.simulate(start, n, seed=1)[1]
    model = pmc.mle(start, y)[0]
    ours, theirs = (
        partial(tests.parametric_bootstrap, given, y, partial(_neyman, tests, chains), B=50)
        for tests, chains, given in (
            (diagnostics, pmc, model),
            (peer, pmcprg.pmc, pmcprg.pmc.PMCModel.from_dict(model.raw)),
        )
    )

    def agree(mine: dict, other: dict) -> bool:
        return all(
            abs(mine[key].observed - other[key].observed) < 1e-9
            and abs(mine[key].p_value - other[key].p_value) < (1 if refit else 0.35)
            for key in other
        )

    work = f"`parametric_bootstrap`, B = 50, n = {n:,}{', only ours refits' * refit}"
    return compare(work, partial(ours, refit=refit), "awesomepmc", theirs, agree)


def _pair_comparisons(n: int) -> str:
    tables = chain("HMC-DN", "Clayton")
    y = pmc.simulate(model := pmc.PMCModel.from_dict(tables), n, seed=1)[1]
    ours = partial(diagnostics.ice_pair_comparisons, model, y, estimated=False)
    theirs = partial(peer.ice_pair_comparisons, pmcprg.pmc.PMCModel.from_dict(tables), y)

    def agree(mine: dict, other: dict) -> bool:
        return all(mine[pair].selected == other[pair].selected for pair in other)

    work = f"`ice_pair_comparisons(estimated=False)`, n = {n:,}"
    return compare(work, ours, "awesomepmc", theirs, agree)


def rows() -> Iterator[str]:
    for name in ("radial_symmetry_test", "exchangeability_test", "rosenblatt_gof_test"):
        for n, bootstrap in ((300, None), (2000, None), (2000, "parametric"), (2000, "multiplier")):
            yield _copula_test(name, n, bootstrap)
    for n, d in ((200, 2), (2000, 2), (2000, 4)):
        yield _mks(n, d)
    for n, refit in ((300, False), (2000, False), (2000, True)):
        yield _bootstrap(n, refit)
    yield _pair_comparisons(2000)
