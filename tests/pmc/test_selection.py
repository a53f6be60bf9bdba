"""Choosing families inside ICE and SEM, and the pairwise mixture model."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from latentia import pmc
from latentia.copulas import FAMILIES
from latentia.copulas.base import as_unit
from latentia.copulas.criteria import choose, log_evidence
from latentia.copulas.likelihood import PairSample, maximise
from latentia.exceptions import InputError
from latentia.margins import make_margin
from tests.oracles import chains, models

CRITERIA = ["mle", "aic", "bic", "huard", "huard_common", "huard_global", "cvm", "xvcic"]
APART = [models.norm(0), models.norm(5)]
TRUE = [("Clayton", 0.6), ("Gauss", 0.3), ("Gauss", 0.3), ("GH", 0.6)]


def chain(copulas, margins=APART):
    return pmc.PMCModel.from_dict(
        models.tables("HMC-DN", [[0.9, 0.1], [0.1, 0.9]], margins, copulas)
    )


def weighted(name, tau, n, rng):
    uv, weights = FAMILIES[name](tau).sample(n, rng), rng.random(n)
    return uv, weights, PairSample(as_unit(uv[:, 0]), as_unit(uv[:, 1]), weights)


@pytest.fixture(scope="module")
def y():
    return pmc.simulate(chain(TRUE), 2000, seed=0)[1]


@pytest.mark.parametrize("criterion", CRITERIA)
def test_every_criterion_finds_the_families(criterion, y):
    settings = {"selection_criterion": criterion, "max_iter": 4}
    if criterion == "cvm":  # it would mostly measure the chance misfit of the margins
        settings["copula_margins"] = "empirical"
    fitted, _ = pmc.ice(chain([("Gauss", 0.3)] * 4), y, settings)
    assert (fitted.copula(0, 0).name, fitted.copula(1, 1).name) == ("Clayton", "GH")


@pytest.mark.parametrize(
    ("name", "tau", "n", "limits"),
    [
        ("Gauss", 0.5, 400, (-1, 1)),
        ("Clayton", 0.0, 400, (-1, 1)),
        ("Frank", -0.3, 12, (-1, 1)),
        ("GH90", -0.4, 60, (-1, 1)),
        ("Gauss", 0.1, 60, (0, 0.2)),
    ],
)
def test_evidence_is_the_integral_over_tau(name, tau, n, limits, rng):
    uv, weights, sample = weighted(name, tau, n, rng)
    family = FAMILIES[name]
    taus = np.linspace(*np.clip(np.clip(limits, *family.tau_range), -0.99, 0.99), 1500)
    log_liks = np.array([weights @ family(t).logpdf_array(uv) for t in taus])
    expected = log_liks.max() + np.log(integrate.trapezoid(np.exp(log_liks - log_liks.max()), taus))
    fit = maximise(family.near(tau), sample)[0]
    with np.errstate(all="ignore"):
        found = log_evidence(fit, sample, np.array(limits), 2.0)
    assert found == pytest.approx(expected - np.log(2), abs=0.02)


def test_evidence_integrates_over_the_extras_too(rng):
    uv, weights, sample = weighted("Student", 0.4, 300, rng)
    student, taus = FAMILIES["Student"], np.linspace(0.1, 0.7, 61)
    tails = 1 / 100 + (np.arange(30) + 0.5) / 30 * (1 / 2.001 - 1 / 100)
    grid = [weights @ student(t, df=1 / tail).logpdf_array(uv) for t in taus for tail in tails]
    expected = special.logsumexp(grid) + np.log(0.01 / 2 / 30)
    fit = maximise(student.near(0.4), sample)[0]
    assert log_evidence(fit, sample, np.array([-1, 1]), 2.0) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("criterion", ["bic", "huard", "huard_common", "huard_global"])
def test_independence_can_win(criterion, rng):
    families = [FAMILIES[name] for name in ("Gauss", "Clayton", "Prod")]
    with np.errstate(all="ignore"):
        samples = [weighted("Prod", 0, 600, rng)[2] for _ in range(10)]
        winners = [choose(families, sample, criterion, {}).best.name for sample in samples]
    assert winners.count("Prod") >= 8


@pytest.mark.parametrize("rule", ["mle", "aic", "bic", "kolmogorov"])
@pytest.mark.parametrize("estimator", [pmc.ice, pmc.sem])
def test_gice_finds_the_margins(rule, estimator):
    laws = [
        ("gamma", {"a": 2.0, "loc": -2.0, "scale": 1.0}),
        ("laplace", {"loc": 9.0, "scale": 1.0}),
    ]
    y = pmc.simulate(pmc.PMCModel.from_dict(models.tables("HMC-IN", models.STICKY, laws)), 3000, 1)[
        1
    ]
    start = models.plain(means=(0, 8))
    for block in start["margins"]:
        block["candidates"] = ["norm", "gamma", "laplace"]
    settings = {"fit_margins": True, "margin_selection_rule": rule, "max_iter": 10}
    fitted, _ = estimator(pmc.PMCModel.from_dict(start), y, settings)
    assert [law.dist_name for law in fitted.margins] == ["gamma", "laplace"]
    assert fitted.margin(0).params == pytest.approx(laws[0][1], rel=0.2)
    assert fitted.margin_blocks()[0]["candidates"] == ["norm", "gamma", "laplace"]


def test_empirical_margins_see_through_a_wrong_margin():
    tables = models.tables("HMC-DN", [[1.0]], [("expon", {})], [("Clayton", 0.5)])
    y = pmc.simulate(pmc.PMCModel.from_dict(tables), 2000, seed=0)[1]
    wrong = pmc.PMCModel.from_dict(
        models.tables("HMC-DN", [[1.0]], [models.norm(1)], [("Gauss", 0.1)])
    )
    fitted, _ = pmc.ice(wrong, y, {"copula_margins": "empirical"})
    ranks = stats.rankdata(y) / (len(y) + 1)
    taus = np.linspace(0.3, 0.7, 801)
    pairs = np.column_stack([ranks[:-1], ranks[1:]])
    best = max(taus, key=lambda tau: FAMILIES["Clayton"](tau).logpdf_array(pairs).sum())
    assert (fitted.copula(0, 0).name, fitted.copula(0, 0).tau_k) == (
        "Clayton",
        pytest.approx(best, abs=1e-3),
    )
    assert fitted.ice_config() == {"copula_margins": "empirical"}


def test_family_multistarts(y):
    start = chain([("Gauss", 0.3)] * 4)
    settings = {"candidates": ["GH", "Clayton"], "max_iter": 1, "multistart_families": "sweep"}
    _, trace = pmc.ice(start, y, {**settings, "n_starts": 6})
    runs = {run.run_tag: run for run in (trace, *trace.multistart_runs)}
    sweeps = {f"family-sweep:{a}/{b}" for a in ("GH", "Clayton") for b in ("GH", "Clayton")}
    assert runs.keys() == {"unperturbed", *sweeps, "family-random-5"}
    swept = runs["family-sweep:Clayton/GH"]
    assert swept.family_history[0] == [["Clayton", "Gauss"], ["Gauss", "GH"]]
    assert swept.tau_history[0].diagonal() == pytest.approx([0.5, 0.5])
    drawn = runs["family-random-5"]
    assert set(np.ravel(drawn.family_history[0])) <= {"GH", "Clayton"}
    assert np.abs(drawn.tau_history[0] - 0.5).max() <= 0.3
    with pytest.raises(InputError, match="limit is 256"):
        pmc.ice(start, y, {**settings, "candidates": list(FAMILIES)})


def test_sem_returns_the_average_of_its_later_iterates():
    start, y = pmc.PMCModel.from_dict(models.plain(means=(0, 1.5))), models.two_levels()[1] / 2
    settings = {"fit_margins": True, "max_iter": 20}
    averaged, trace = pmc.sem(start, y, settings)
    last, _ = pmc.sem(start, y, {**settings, "burn_in": 19})
    means = [blocks[0]["params"]["loc"] for blocks in trace.margin_history[11:]]
    assert averaged.margin(0).loc == pytest.approx(np.mean([*means, last.margin(0).loc]))
    with pytest.raises(InputError, match="burn_in"):
        pmc.sem(start, y, {**settings, "burn_in": 20})


@pytest.mark.parametrize(
    "law",
    [
        ("gamma", {"a": 3.0, "loc": 1.0, "scale": 2.0}),
        ("lognorm", {"s": 0.5, "scale": 2.0}),
        models.mvn([0, 1], [[1, 0.3], [0.3, 2]]),
    ],
)
def test_free_of_inverts_with_free(law, rng):
    margin = make_margin(*law)
    x = margin.free + 0.3 * rng.standard_normal(len(margin.free))
    assert margin.free_of(margin.with_free(x)) == pytest.approx(x)


@pytest.mark.parametrize("kind", models.KINDS)
def test_a_pair_of_the_mixture_is_a_chain_of_two_rows(kind):
    tables = models.example(kind)
    model = pmc.PMCModel.from_dict(tables)
    x, y = pmc.simulate_pmm(model, 20_000, seed=0)
    frequencies = np.bincount(x[::2] * 2 + x[1::2]) / 20_000
    assert frequencies == pytest.approx(model.prior_p.ravel(), abs=0.012)
    rows = (x[::2] == 0) & (x[1::2] == 1)
    if model.d == 1:
        assert stats.kstest(y[1::2][rows], model.margin(1, 0).cdf).pvalue > 1e-3
    if model.copulas:
        tau = stats.kendalltau(y[::2][rows], y[1::2][rows])[0]
        assert tau == pytest.approx(model.copula(0, 1).tau_k, abs=0.04)
    states, log_lik = pmc.classify_pmm(model, y[:40])
    pieces = np.split(y[:40], 20)
    assert log_lik == pytest.approx(chains.log_likelihood(tables, pieces), abs=1e-9)
    assert np.array_equal(states, np.concatenate(pmc.classify(model, pieces)[0]))
    with pytest.raises(InputError, match="even"):
        pmc.classify_pmm(model, y[:5])
