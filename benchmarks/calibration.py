"""The size and the power of each test of `latentia.diagnostics`, at a level of 5 %.

`python -m benchmarks.calibration [WORD ...] [--sets N]` runs the rows whose text holds every word.
The whole table takes over an hour on one core.
"""

import argparse
import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri
from threadpoolctl import threadpool_limits

import latentia
from benchmarks.models import chain, gaussian_hmm
from latentia import diagnostics as tests
from latentia import pmc
from latentia.copulas import FAMILIES, fit_best

HEADER = "| Test | Null data | Sets | Size, % | Alternative | Power, % |\n|---|---|--:|--:|---|--:|"
Rng = np.random.Generator


class Source(NamedTuple):
    text: str
    draw: Callable[[Rng], Any]


class Study(NamedTuple):
    text: str
    rejects: Callable[[Any, int], Any]  # given the data and a seed; a list for several parts
    null: Source
    alternative: Source


def rows_of(name: str, tau: float, n: int, **extras: float) -> Source:
    return Source(f"{name} τ = {tau}, n = {n:,}", partial(FAMILIES[name](tau, **extras).sample, n))


def rounded(source: Source, levels: int) -> Source:
    text = f"{source.text}, rounded to {levels} values"
    return Source(text, lambda rng: np.ceil(levels * source.draw(rng)))


def normal(n: int, d: int, shift: float = 0.0) -> Source:
    text = f"shift of {shift}" if shift else f"normal, d = {d}, n = {n}"
    return Source(text, lambda rng: rng.normal([[[shift]], [[0]]], size=(2, n, d)))


def hidden(copula: str, n: int, **options: Any) -> Source:
    model = pmc.PMCModel.from_dict(chain("HMC-DN", copula, **options))
    margins = f", {options['dist']} margins" if "dist" in options else ""
    return Source(
        f"hidden {copula} chain{margins}, n = {n:,}", lambda rng: pmc.simulate(model, n, rng)[1]
    )


def plain(n: int, **margin: Any) -> Source:
    model = pmc.PMCModel.from_dict(chain("HMC-IN", **margin) if margin else gaussian_hmm(2))
    margins = f", {margin['dist']} margins" if margin else ""
    return Source(f"plain HMM{margins}, n = {n:,}", lambda rng: pmc.simulate(model, n, rng)[1])


def two_channels(n: int, jointly: bool) -> Source:
    """In each state both channels are normal. Their joint law is normal too, or else a cross."""
    model = pmc.PMCModel.from_dict(gaussian_hmm(2))

    def draw(rng: Rng) -> np.ndarray:
        states, y = pmc.simulate(model, n, rng)
        x = y - 2 * states
        second = x + rng.normal(size=n) if jointly else x * rng.choice([-1, 1], n)
        return np.column_stack([y, second + 2 * states])

    return Source(f"plain HMM, d = 2{', normal only one by one' * (not jointly)}, n = {n}", draw)


def markov(copula: str, tau: float, n: int, **extras: float) -> Source:
    """One state, and standard normal margins."""
    tables = {"model": {"variant": "HMC-DN", "K": 1}, "prior": {"A": [[1.0]]}}
    tables["margins"] = [{"i": 0, "dist": "norm", "params": {}}]
    tables["copulas"] = [{"i": 0, "j": 0, "name": copula, "tau": tau, **extras}]
    model = pmc.PMCModel.from_dict(tables)
    text = f"Markov {copula} τ = {tau}, n = {n:,}"
    return Source(text, lambda rng: pmc.simulate(model, n, rng)[1])


def steps(series: Source, margin: Callable = np.asarray) -> Source:
    """Each value with the next."""

    def draw(rng: Rng) -> np.ndarray:
        y = margin(series.draw(rng))
        return np.column_stack([y[:-1], y[1:]])

    return Source(series.text, draw)


def coupled(copula: str, n: int, **extras: float) -> Source:
    """Two AR(1) series, of coefficient 0.6, whose shocks have this copula at τ = 0.5."""

    def draw(rng: Rng) -> np.ndarray:
        shocks = ndtri(FAMILIES[copula](0.5, **extras).sample(n + 100, rng))
        return lfilter([1], [1, -0.6], shocks, axis=0)[100:]

    return Source(f"two AR(1), {copula} shocks, n = {n:,}", draw)


def lingering(copula: str, memory: float, n: int = 1000) -> Source:
    """Rows with this copula at τ = 0.5, whose Rosenblatt transforms are two AR(1) series."""

    def draw(rng: Rng) -> np.ndarray:
        shocks = rng.normal(0, (1 - memory**2) ** 0.5, (2, n + 100))
        u, w = ndtr(lfilter([1], [1, -memory], shocks)[:, 100:])
        return np.column_stack([u, FAMILIES[copula](0.5).inv_h_array(w, u)])

    return Source(f"{copula} rows driven by AR(1) of {memory}, n = {n:,}", draw)


def with_gaps(pairs: Source) -> Source:
    """The steps that are left when 5 % of a series' values are missing."""

    def draw(rng: Rng) -> np.ndarray:
        rows = pairs.draw(rng)
        seen = rng.random(len(rows) + 1) > 0.05
        return rows[seen[:-1] & seen[1:]]

    return Source(f"{pairs.text}, with gaps", draw)


def apart(pairs: Source) -> Source:
    """Every other step, so that no row shares a value with the next."""
    return Source(f"{pairs.text}, every other step", lambda rng: pairs.draw(rng)[::2])


def _kolmogorov() -> Iterator[Study]:
    def one(B: int | None, data: np.ndarray, seed: int) -> bool:
        return tests.mks_1samp(ndtr(data[0]), np.prod, B=B, seed=seed).reject

    def two(B: int | None, data: np.ndarray, seed: int) -> bool:
        return tests.mks_2samp(*data, B=B, seed=seed).reject

    for name, test in (("mks_1samp", one), ("mks_2samp", two)):
        for B, d in ((None, 2), (99, 1), (99, 2)):
            text = f"`{name}`, {f'B = {B}' if B else 'bound (conservative)'}"
            yield Study(text, partial(test, B), normal(200, d), normal(200, d, 0.25))


def _on_copula() -> Iterator[Study]:
    def rejects(name: str, bootstrap: str, family: list, uv: np.ndarray, seed: int) -> bool:
        return getattr(tests, name)(*uv.T, *family, bootstrap=bootstrap, seed=seed).reject

    def study(name: str, bootstrap: str, null: Source, other: Source, *family: str) -> Study:
        text = f"`{name}`" + f", {bootstrap}" * (bootstrap != "auto")
        return Study(text, partial(rejects, name, bootstrap, family), null, other)

    radial, exchange, fit = "radial_symmetry_test", "exchangeability_test", "rosenblatt_gof_test"
    skewed, lopsided = rows_of("GH", 0.5, 300), rows_of("Tawn1", 0.4, 300, psi=0.6)
    for name, null, other in (
        (radial, rows_of("Student", 0.5, 300, df=3), skewed),
        (exchange, rows_of("Clayton", 0.5, 300), lopsided),
    ):
        yield from (study(name, kind, null, other) for kind in ("auto", "multiplier"))
        yield study(name, "auto", rounded(rows_of("Frank", 0.5, 300), 10), rounded(other, 10))
        yield study(name, "parametric", rows_of("Gauss", 0.5, 300), other)
    reversible, one_way = steps(hidden("Gauss", 1000)), markov("Tawn1", 0.4, 1000, psi=0.6)
    for kind in ("auto", "dependent-multiplier"):
        yield study(radial, kind, reversible, steps(hidden("Clayton", 1000)))
        yield study(exchange, kind, reversible, steps(one_way))
    yield study(radial, "auto", coupled("Gauss", 1000), coupled("Clayton", 1000))
    yield study(exchange, "auto", coupled("Gauss", 1000), coupled("Tawn1", 1000, psi=0.6))
    for kind in ("auto", "multiplier"):
        yield study(fit, kind, skewed, rows_of("Gauss", 0.5, 300), "GH")
    yield study(fit, "auto", rounded(skewed, 10), rounded(rows_of("Gauss", 0.5, 300), 10), "GH")
    for kind in ("auto", "dependent-multiplier"):
        null, other = (steps(markov(name, 0.5, 1000)) for name in ("Clayton", "Gauss"))
        yield study(fit, kind, null, other, "Clayton")
    yield study(fit, "auto", with_gaps(null), with_gaps(other), "Clayton")
    null, other = (apart(steps(markov(name, 0.5, 2000))) for name in ("Clayton", "Gauss"))
    yield study(fit, "auto", null, other, "Clayton")
    for memory in (0.6, 0.9):
        null, other = (lingering(name, memory) for name in ("Clayton", "Gauss"))
        yield study(fit, "auto", null, other, "Clayton")
    yield study(fit, "auto", coupled("Gauss", 1000), coupled("Clayton", 1000), "Gauss")


def _best_differs(uv: np.ndarray, seed: int) -> bool:
    return not fit_best(uv, ["Clayton", "SClayton"]).compare(seed=seed).ties()


def _comparisons() -> Iterator[Study]:
    """Under a radially symmetric truth, a family and its survival family are equally good."""
    rivals = [FAMILIES[name] for name in ("Clayton", "SClayton")]

    def on_fits(test: str, uv: np.ndarray, seed: int) -> bool:
        fits = [family.fit(uv) for family in rivals]
        return not tests.comparison_matrix(fits, test=test, seed=seed).ties()

    def on_arrays(test: str, uv: np.ndarray, seed: int) -> bool:
        return not getattr(tests, f"{test}_test")(*(f(0.3).logpdf_array(uv) for f in rivals)).tie

    def hidden_cdf(y: np.ndarray) -> np.ndarray:
        return (ndtr(y) + ndtr(y - 2)) / 2

    independent = rows_of("Frank", 0.4, 500), rows_of("GH", 0.4, 500)
    chains = [steps(hidden(name, 1000), hidden_cdf) for name in ("Frank", "GH")]
    for test in ("vuong", "clarke"):
        for text, rejects in (("fits", on_fits), ("given log-densities", on_arrays)):
            for sources in (independent, chains):
                yield Study(f"`{test}_test`, {text}", partial(rejects, test), *sources)

    lasting = [steps(markov(name, 0.5, 1000)) for name in ("Gauss", "GH")]
    yield Study("`fit_best(...).compare()`", _best_differs, *lasting)

    def close(uv: np.ndarray, seed: int) -> bool:
        fits = (FAMILIES[name].fit(uv) for name in ("GH", "SGH"))
        return not tests.clarke_test(*fits, seed=seed).tie

    yield Study(
        "`clarke_test`, fits of GH and SGH", close, rows_of("Gauss", 0.4, 500), independent[1]
    )

    def set_of(fitted: bool, uv: np.ndarray, seed: int) -> bool:
        """Near independence and under every reflection, the four rotations are equally good."""
        turns = {"Clayton": 0.1, "SClayton": 0.1, "Clayton90": -0.1, "Clayton270": -0.1}
        given = {name: FAMILIES[name](tau).logpdf_array(uv) for name, tau in turns.items()}
        fits = [FAMILIES[name].fit(uv) for name in ("Clayton", "SClayton", "Joe", "SJoe")]
        found = tests.confidence_set(fits if fitted else given, seed=seed)
        return bool({"Clayton", "SClayton"} & set(found.excluded) if fitted else found.excluded)

    even = rows_of("Student", 0.0, 500, df=4), rows_of("Student", 0.05, 500, df=4)
    yield Study("`confidence_set`, four given log-densities", partial(set_of, False), *even)
    for sources in (independent, chains):
        yield Study("`confidence_set`, four fits", partial(set_of, True), *sources)

    def overlap(names: tuple[str, str], fitted: bool, uv: np.ndarray, seed: int) -> bool:
        fits = [FAMILIES[name].fit(uv, "mle") for name in names]
        if fitted:
            return tests.omega2_test(*fits).reject
        logs = (fit.copula.logpdf_array(fit.uv) for fit in fits)
        return tests.omega2_test(*logs, k_a=fits[0].n_params, k_b=fits[1].n_params).reject

    nested, heavy = rows_of("Gauss", 0.4, 500), rows_of("Student", 0.4, 500, df=6)
    serial = steps(markov("Gauss", 0.4, 1000)), steps(markov("Student", 0.4, 1000, df=6))
    for names, fitted, sources in (
        (("Gauss", "Student"), True, (nested, heavy)),
        (("Gauss", "Student"), True, serial),
        (("Gauss", "Frank"), True, (rows_of("Gauss", 0.0, 500), rows_of("Gauss", 0.2, 500))),
        (("Gauss", "Student"), False, (nested, heavy)),
    ):
        kind = "fits" if fitted else "bound (conservative) on log-densities"
        text = f"`omega2_test`, {kind} of {' and '.join(names)}"
        yield Study(text, partial(overlap, names, fitted), *sources)


def _on_chains() -> Iterator[Study]:
    start = pmc.PMCModel.from_dict(chain("HMC-DN", "Frank"))
    fitters = {
        "mle": lambda y: pmc.mle(start, y)[0],
        "ice": lambda y: pmc.ice(start, y, {"fit_margins": True, "candidates": ["Frank"]})[0],
    }

    def pairs(test: str, fitter: str, y: np.ndarray, seed: int) -> bool:
        options = {"candidates": ["Clayton", "SClayton"], "pairs": [(0, 0)], "test": test}
        found = tests.ice_pair_comparisons(fitters[fitter](y), y, **options)
        return not found[0, 0].vs_runner_up.tie

    sources = hidden("Frank", 1000), hidden("Clayton", 1000)
    for test, fitter in (("vuong", "ice"), ("clarke", "mle")):
        text = f"`ice_pair_comparisons`, {test}, after `{fitter}`"
        yield Study(text, partial(pairs, test, fitter), *sources)

    def margin(model: pmc.PMCModel, y: np.ndarray, rng: Rng) -> dict:
        """On the rows of state 0 in one posterior draw."""
        sample = tests.margin_sample(y, pmc.sample_posterior(model, y, rng), 0)
        if len(sample) < 8:  # a collapsed state has no p-value, and does not count as rejected
            return dict.fromkeys((0, 1, "ks"), np.nan)
        u = ndtr((sample - (law := model.margin(0)).loc) / law.scale)
        gap = np.abs(np.sort(u) - (np.arange(len(u)) + 0.5) / len(u)).max() + 0.5 / len(u)
        return dict(enumerate(tests.neyman_components(u, order=2).squares)) | {"ks": gap}

    def bootstrap(model: pmc.PMCModel, B: int, neyman: bool, y: np.ndarray, seed: int) -> bool:
        found = tests.parametric_bootstrap(model, y, margin, B=B, seed=seed)
        levels = [found[key].p_value for key in range(2)]
        return (tests.neyman_test(levels)[0] if neyman else found["ks"].p_value) <= 0.05

    sources = hidden("Gauss", 400), hidden("Gauss", 400, dist="t", df=3)
    text = "`parametric_bootstrap`, B = 19, of a margin's Kolmogorov distance"
    yield Study(
        text, partial(bootstrap, pmc.PMCModel.from_dict(chain("HMC-DN")), 19, False), *sources
    )
    text = "`parametric_bootstrap`, B = 39, of two Neyman components, with `neyman_test`"
    rejects = partial(bootstrap, pmc.PMCModel.from_dict(gaussian_hmm(2)), 39, True)
    yield Study(text, rejects, plain(400), plain(400, dist="t", df=3))


def _on_parts() -> Iterator[Study]:
    """After `fit`, given two states and the null's families. Each part that is tested counts."""

    def rows(test: Callable, copula: str | None, B: int, y: np.ndarray, seed: int) -> list[dict]:
        model = latentia.fit(y, 2, margins="norm", copulas=copula, progress=False).model
        return [row for row in test(model, y, B=B, seed=seed).rows if not np.isnan(row["p_value"])]

    def copulas(staying: bool, y: np.ndarray, seed: int) -> list[bool]:
        found = rows(tests.copula_gof, "Gauss", 19, y, seed)
        return [row["p_value"] <= 0.05 for row in found if (row["i"] == row["j"]) == staying]

    def margins(y: np.ndarray, seed: int) -> list[bool]:
        return [row["p_value"] <= 0.05 for row in rows(tests.margin_adequacy, None, 79, y, seed)]

    def joint(y: np.ndarray, seed: int) -> list[bool]:
        found = rows(tests.margin_adequacy, None, 19, y, seed)
        return [row["p_value"] <= 0.05 for row in found if row["channel"] == "all"]

    sources = hidden("Gauss", 400), hidden("Clayton", 1000)
    for staying, pairs in ((True, "stay"), (False, "switch")):
        yield Study(
            f"`copula_gof`, B = 19, pairs that {pairs}", partial(copulas, staying), *sources
        )
    yield Study("`margin_adequacy`, B = 79", margins, plain(400), plain(400, dist="t", df=3))
    sources = two_channels(400, True), two_channels(400, False)
    yield Study("`margin_adequacy`, B = 19, joint laws", joint, *sources)


def _neyman() -> Iterator[Study]:
    def rejects(u: np.ndarray, seed: int) -> bool:
        components = tests.neyman_components(u).components
        return tests.neyman_test(2 * ndtr(-np.abs(components)))[0] <= 0.05

    null = Source("given normal law, n = 200", lambda rng: rng.random(200))
    other = Source("t(4), of variance 1", lambda rng: ndtr(rng.standard_t(4, 200) / 2**0.5))
    yield Study("`neyman_components` with `neyman_test`", rejects, null, other)


def _rate(study: Study, source: Source, seeds: range) -> float:
    data = ((source.draw(np.random.default_rng([seed, 1])), seed) for seed in seeds)
    return 100 * float(np.hstack([study.rejects(*each) for each in data]).mean())


def row(study: Study, sets: int) -> str:
    """A size near 3 or 7 % is borderline, and is measured on more sets."""
    size, used = _rate(study, study.null, range(sets)), sets
    if 1.5 < abs(size - 5) < 3.5 and "conservative" not in study.text:
        size = (size + 3 * _rate(study, study.null, range(sets, used := 4 * sets))) / 4
    power = _rate(study, study.alternative, range(sets // 5))
    cells = study.text, study.null.text, f"{used:,}", f"{size:.1f}", study.alternative.text
    return f"| {' | '.join(cells)} | {power:.0f} |"


def studies() -> Iterator[Study]:
    for part in (_kolmogorov, _neyman, _on_copula, _comparisons, _on_chains, _on_parts):
        yield from part()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sets", type=int, default=1000)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(HEADER)
    with threadpool_limits(1):
        for study in studies():
            if all(word in f"{study.text} {study.null.text}" for word in arguments.words):
                print(row(study, arguments.sets), flush=True)
