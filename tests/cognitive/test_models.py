"""Every built-in model against a plain twin, and its simulator against its likelihood."""

import functools

import numpy as np
import pytest
from scipy import integrate, stats

from latentia import cognitive
from latentia.cognitive import MODELS
from latentia.hier import GaussianPrior
from tests.oracles import behaviour as plain


def _rw3(p, choices, rewards):
    chosen = [np.where(choices == "B", both[..., 1], both[..., 0]) for both in rewards.values()]
    return plain.learner(p[0], p[1:].repeat(2).reshape(3, 2), 0, choices, chosen)


def _discounting(name):
    second = ["prosocial", "later", "risky", "high_effort"]
    return lambda p, choices, *data: plain.discounting(name, p, np.isin(choices, second), *data)


TWO_STEP, DIFFUSION = [4, 3, 0.4, 0.6, 0.7, 0.5, 0.2], [1.2, 1.4, 0.3, 0.45]
CASES = {
    "glm": ([0.3, 1], plain.regression),
    "logit": ([0.3, 1], functools.partial(plain.regression, logistic=True)),
    "glm_decay": ([0.3, 1, 0.6], functools.partial(plain.regression, lags=2)),
    "logit_decay": ([0.3, 1, 0.6], functools.partial(plain.regression, logistic=True, lags=2)),
    "glm_ar": ([0.3, 1, -0.4], functools.partial(plain.regression, autoregressive=True)),
    "glmhmm": ([0, 3, 1, 0.5, 0.95, 0.9], plain.switching),
    "rw1a1b": ([4, 0.3], lambda p, c, r: plain.learner(p[0], [p[[1, 1]]], 0.5, c, [r])),
    "rw2a1b": ([4, 0.3, 0.6], lambda p, c, r: plain.learner(p[0], [p[1:]], 0.5, c, [r])),
    "rw3a1b": ([4, 0.3, 0.2, 0.1], _rw3),
    "rw4a1b": (
        [2, 0.3, 0.2, 0.1, 0.4],
        lambda p, c, own, other, pairs: plain.learner(
            p[0], p[1:].reshape(2, 2), 0, c, [own, other], pairs
        ),
    ),
    "sarsa_lambda": (np.delete(TWO_STEP, 5), lambda p, *d: plain.two_step(np.insert(p, 5, 0), *d)),
    "model_based": (
        [4, 3, 0.6, 0.2],
        lambda p, *d: plain.two_step([*p[:2], 0, p[2], 0, 1, p[3]], *d),
    ),
    "hybrid_mbmf": (TWO_STEP, plain.two_step),
    "bayes": ([0.6], plain.ponds),
    "pt": ([0.8, 0.7, 1.8, 0.6, 0.5], plain.prospect),
    "sdt": ([1.5, 0.2], plain.detection),
    "ddm4": (DIFFUSION, plain.diffusion),
    "ddm4_lotto": (DIFFUSION, plain.diffusion),
    "ddm7": ([*DIFFUSION, 0.8, 0.15, 0.2], plain.diffusion),
    "ddm7_lotto": ([*DIFFUSION, 0.8, 0.15, 0.2], plain.diffusion),
    "sd_hyp_wk": ([0.8, 0.1], _discounting("sd_hyp_wk")),
    "ped_par_2k": ([2, 4], _discounting("ped_par_2k")),
}
CASES |= {n: ([0.1], _discounting(n)) for n in ("sd_hyp_k", "sd_par_k", "sd_lin_k", "td_hyp_k")}
CASES |= {n: ([2], _discounting(n)) for n in ("prd_hyp_k", "ed_par_k", "ped_par_k")}


def _subjects(name, count, **options):
    """Natural values, the same unconstrained, and simulated data."""
    spec, natural = MODELS[name], np.array(CASES[name][0], dtype=float)
    x = [
        r.inverse(v)
        for r, v in zip(spec.fit.transforms(len(natural)).values(), natural, strict=True)
    ]
    sim = spec.sim(np.tile(natural, (count, 1)), seed=1, **options)
    columns = sim if isinstance(sim, tuple) else [sim[key] for key in spec.fit.arguments]
    return natural, np.array(x), list(zip(*columns, strict=True))


def test_no_model_escapes():
    assert CASES.keys() == MODELS.keys()
    for name, spec in MODELS.items():
        parts = [getattr(cognitive, f"{name}_{part}") for part in ("model", "fit", "sim")]
        assert parts == [spec, spec.fit, spec.sim]


@pytest.mark.parametrize("name", MODELS)
def test_the_likelihood_is_the_plain_one(name):
    natural, x, (data,) = _subjects(name, 1, **({"ntrials": 2} if "7" in name else {}))
    fit, expected = MODELS[name].fit, CASES[name][1](natural, *data)
    assert fit(x, *data, output="nll") == pytest.approx(expected, abs=1e-4 if "7" in name else 1e-8)
    prior, outputs = GaussianPrior(0, 2), fit(x, *data, output="all")
    assert fit(x, *data, prior) == pytest.approx(outputs["nll"] - prior.logpdf(x))
    assert outputs["params"] == pytest.approx(natural)


def test_a_long_diffusion_study_scores_alike_alone_and_among_other_vectors():
    natural, x, data = _subjects("ddm4", 1, ntrials=3001)
    likelihoods, subject = cognitive.ddm4_fit.likelihoods(data, 4, 1), np.zeros(1, int)
    theta = x + np.random.default_rng(0).normal(0, 0.2, (70, 4))
    theta[0] = x
    together = likelihoods.log_lik(subject, theta[None])[0]
    alone = likelihoods.log_lik(subject.repeat(70), theta[:, None])[:, 0]
    np.testing.assert_allclose(together, alone, rtol=1e-13)
    assert 0 < np.isneginf(alone).sum() < 60  # where t0 passes the quickest response
    assert -alone[0] == pytest.approx(plain.diffusion(natural, *data[0]), abs=1e-7)


@pytest.mark.parametrize("name", MODELS)
def test_simulated_responses_follow_the_likelihood(name):
    """The score at the truth then has mean zero. The many vectors also run in SIMD."""
    _, x, data = _subjects(name, 60, **({"ntrials": 40} if "7" in name else {}))
    fit, moves = MODELS[name].fit, 1e-4 * np.eye(len(x))
    points = np.tile(x + np.vstack([moves, -moves, 0 * x]), (60, 1, 1))
    values = fit.likelihoods(data, len(x), 1).log_lik(np.arange(60), points)
    assert values[7, 0] == pytest.approx(-fit(points[0, 0], *data[7]), rel=1e-12)
    scores = values[:, : len(x)] - values[:, len(x) : -1]
    assert np.abs(stats.ttest_1samp(scores, 0).statistic).max() < 3.7
    np.testing.assert_equal(
        data[:2], _subjects(name, 60, **({"ntrials": 40} if "7" in name else {}))[2][:2]
    )


@pytest.mark.parametrize(("v", "a", "z"), [(1.0, 1.5, 0.5), (-2.0, 0.8, 0.2), (0.3, 3.0, 0.9)])
def test_the_passage_density_on_both_sides_of_the_switch(v, a, z):
    times = a * a * np.array([0.01, 0.2, 0.4999, 0.5001, 2.0])
    expected = np.log([plain.passage_density(t, v, a, z) for t in times])
    assert cognitive.wfpt_logpdf(times, v, a, z) == pytest.approx(expected, abs=1e-9)
    mass = integrate.quad(lambda t: np.exp(cognitive.wfpt_logpdf(t, v, a, z)), 0, np.inf)[0]
    assert mass == pytest.approx(np.expm1(2 * v * a * (1 - z)) / np.expm1(2 * v * a), abs=1e-7)
    assert cognitive.wfpt_logpdf(0, v, a, z) == -np.inf


def test_paths_end_at_the_boundary_of_their_choice():
    sim = cognitive.ddm7_sim_paths(CASES["ddm7"][0], seed=0)
    assert sim["crossed"].all()
    assert [path[-1] for path in sim["x"]] == pytest.approx(1.4 * sim["choice"])
    assert [path[0] for path in sim["x"]] == pytest.approx(1.4 * sim["z_draw"])
    assert np.array([t[[0, -1]] for t in sim["t"]]).T == pytest.approx(
        np.array([sim["t0_draw"], sim["rt"]])
    )


def test_detection_evidence_is_normal_and_decides_the_answer():
    sim = cognitive.sdt_sim([[1.5, 0.2]], ntrials=4000, seed=0)
    assert ((sim["evidence"] > 0.2) == sim["resp_old"]).all()
    noise = sim["evidence"] - 1.5 * (sim["is_old"] - 0.5)
    assert stats.kstest(noise[0], "norm").pvalue > 0.01
