"""The fit against closed forms and quadrature."""

import copy

import numpy as np
import pytest
from scipy import optimize, stats

from latentia import cognitive, hier
from latentia.exceptions import InputError
from tests.oracles import groups


class Linear:
    """The linear model as `Likelihoods`."""

    def __init__(self, x, y):
        self.x, self.y, self.names, self.calls = x, y, range(len(x)), 0

    def log_lik(self, subjects, theta):
        self.calls += theta[..., 0].size
        return stats.norm.logpdf(self.y[subjects, None] - theta @ self.x[subjects].mT).sum(axis=2)


class WithGradient(Linear):
    def gradient(self, subjects, theta):
        residuals = self.y[subjects, None] - theta @ self.x[subjects].mT
        return self.log_lik(subjects, theta), residuals @ self.x[subjects]


def _fit(x, y, function=groups.linear_fit, **options):
    return hier.EMfit([*zip(x, y, strict=True)], function, [""] * x.shape[2], njobs=1, **options)


@pytest.mark.parametrize("k", [3, 8])
def test_the_linear_model_is_exact(k):
    x, y = groups.linear_study(2, k)
    (mu, variance, best), out = groups.linear_optimum(x, y), _fit(x, y)
    inv_h = np.linalg.inv(x.mT @ x + np.diag(1 / variance))
    modes = (inv_h @ ((y[:, None] @ x)[:, 0] + mu / variance)[..., None])[..., 0]
    assert out["convergence"]
    assert out["posterior"]["mu"] == pytest.approx(mu, abs=1e-4)
    assert out["posterior"]["sigma"] == pytest.approx(variance, rel=1e-4)
    assert out["inv_h"].T == pytest.approx(inv_h, abs=1e-5)
    assert out["m"].T == pytest.approx(modes, abs=1e-4)
    assert out["log_ml"] == pytest.approx(best, abs=1e-4)
    assert hier.calc_LME(out["inv_h"], out["NPL"])[1] == pytest.approx(
        best - k * np.log(50), abs=1e-3
    )
    bic = hier.calc_BICint(
        [*zip(x, y, strict=True)], [""] * k, mu, variance, groups.linear_fit, 50, njobs=1
    )
    assert bic == pytest.approx(-2 * best + 2 * k * np.log(1000), abs=1e-3)


@pytest.mark.parametrize("kind", [Linear, WithGradient])
def test_covariates_correlations_and_a_shared_parameter(kind, rng):
    x, age = rng.normal(size=(40, 15, 3)), rng.normal(size=(40, 1))
    weights = rng.normal(size=(40, 2)) @ [[0.6, 0.4, 0], [0, 0.3, 0]] + age * [0.5, 0, 0] + 1
    y = (x @ weights[..., None])[..., 0] + rng.normal(size=(40, 15))
    start = hier.NormalLaw.start(
        40, [0, 0, 0], 1, covariates=age, effects=[[True, False, False]], correlated=True,
        shared=np.array([False, False, True]),
    )  # fmt: skip

    def exact(v):
        root = np.array([[v[4], 0], [v[5], v[6]], [0, 0]])
        return groups.linear_evidence(x, y, v[:3] + age * [v[3], 0, 0], root @ root.T).sum()

    fit, (at, best) = hier.fit_group(kind(x, y), start), groups.maximum(exact, np.full(7, 0.5))
    assert fit.log_ml == pytest.approx(best, abs=1e-3)
    assert np.abs(fit.law.free) == pytest.approx(np.abs(at), abs=1e-3)
    slope = lambda v: optimize.approx_fprime(v, exact, 1e-5)  # noqa: E731
    errors = np.sqrt(np.diag(np.linalg.inv(-optimize.approx_fprime(fit.law.free, slope, 1e-4))))
    assert np.sqrt(fit.law_covariance.diagonal()) == pytest.approx(errors, rel=0.02)


def test_a_gradient_saves_evaluations():
    x, y = groups.linear_study(0, 8, n=10)

    def function(*args, **keywords):
        counts[-1] += 1
        return groups.linear_fit(*args, **keywords)

    def nll_and_gradient(params, x, y):
        return function(params, x, y), x.T @ (x @ params - y)

    counts = [0]
    plain = _fit(x, y, function)
    counts.append(0)
    function.nll_and_gradient = nll_and_gradient
    assert _fit(x, y, function)["log_ml"] == pytest.approx(plain["log_ml"], abs=1e-3)
    assert counts[1] < 0.8 * counts[0]


def test_a_variance_of_zero_is_reached_quickly(rng):
    x = rng.normal(size=(30, 10, 2))
    y = x.sum(axis=2) + x[..., 0] * rng.normal(size=(30, 1)) + 0.7 * rng.normal(size=(30, 10))
    (_, variance, best), out = groups.linear_optimum(x, y), _fit(x, y)
    assert max(variance[1], out["posterior"]["sigma"][1]) < 1e-5
    assert out["log_ml"] == pytest.approx(best, abs=1e-3)
    assert out["n_iter"] < 12


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_the_parameters_units_do_not_matter(unit):
    x, y = groups.linear_study(0, 2, n=15)
    plain, scaled = _fit(x, y), _fit(x * [1, unit], y)
    assert scaled["log_ml"] == pytest.approx(plain["log_ml"], abs=1e-3)
    assert scaled["m"][1] * unit == pytest.approx(plain["m"][1], abs=1e-3)


@pytest.mark.parametrize(("seed", "published"), [(0, -2467.01), (1, -2468.02), (2, -2451.09)])
def test_skewed_posteriors_reach_the_true_optimum(seed, published):
    choices, rewards = groups.learning_study(seed)
    grid = groups.LearningGrid(choices, rewards, 61)
    out = hier.EMfit([*zip(choices, rewards, strict=True)], cognitive.rw1a1b_fit, ["b", "a"])
    reached = grid.log_ml(*out["posterior"].values())
    assert grid.best() == pytest.approx(published, abs=0.02)
    assert reached == pytest.approx(grid.best(), abs=0.02)
    assert out["log_ml"] == pytest.approx(reached, abs=0.05)


@pytest.mark.parametrize(
    ("family", "law"),
    [("laplace", stats.laplace), ("student_t", stats.t(8)), ("cauchy", stats.cauchy)],
)
def test_heavy_tailed_groups(family, law):
    x, y = groups.linear_study(0, 1, n=30)
    y[0] += 4 * x[0, :, 0]
    grid = np.linspace(-3, 7, 2001)
    lik = np.exp(Linear(x, y).log_lik(np.arange(30), np.tile(grid[:, None], (30, 1, 1))))

    def exact(v):
        return np.log(lik @ law.pdf((grid - v[0]) / np.exp(v[1])) * 0.005 / np.exp(v[1])).sum()

    model = hier.EMModel([*zip(x, y, strict=True)], groups.linear_fit, ["b"])
    fit = model.fit(mstep=family)
    reached = exact(fit.group.law.free)
    assert reached == pytest.approx(groups.maximum(exact, [0.5, -1])[1], abs=0.02)
    assert fit.log_ml == pytest.approx(reached, abs=0.1)
    assert model.compute_integrated_bic(njobs=1) == pytest.approx(
        -2 * reached + 2 * np.log(600), abs=0.2
    )


def test_a_better_mode_is_found_and_undefined_points_are_avoided():
    def two_peaks(params, centre, prior=None, output="npl"):
        if params[0] < -2.5:
            return 1e7 if centre > 2 else np.nan
        return -np.logaddexp(-20 * (params[0] - centre) ** 2, -20 * params[0] ** 2 - 15)

    centres = np.linspace(1.5, 2.5, 8)
    assert hier.EMfit(centres[:, None], two_peaks, ["x"])["m"][0] == pytest.approx(
        centres, abs=0.12
    )


def test_a_subject_that_cannot_be_fitted_is_named():
    x, y = groups.linear_study(0, 1, n=5)
    y[3, 0] = np.nan
    with pytest.raises(InputError, match="subject 3 cannot be fitted"):
        _fit(x, y)


class OnlyLogpdf:
    def logpdf(self, x):
        return -np.sum(x**4)


@pytest.mark.parametrize(
    "options",
    [
        {"prior": hier.default_prior(2, 0)},
        {"prior": hier.UniformPrior([0.2, 0.2], 3)},
        {"prior": hier.CauchyPrior(0, [1, 1])},
        {"prior": OnlyLogpdf()},
        {"optim_method": "Nelder-Mead", "optim_options": {"maxiter": 5}, "max_restarts": 0},
        {"convergence_custom": "running_average", "convergence_method": "median"},
        {"convergence_custom": "relative_npl", "seed": 5},
    ],
)
def test_the_optimum_does_not_depend_on_the_way_there(options):
    x, y = groups.linear_study(0, 2, n=10)
    config = hier.EMConfig()
    out = _fit(x, y, config=config, **options)
    assert out["convergence"]
    assert out["log_ml"] == pytest.approx(groups.linear_optimum(x, y)[2], abs=2e-3)
    assert config == hier.EMConfig()


def test_a_fit_that_is_cut_short_ends_on_an_e_step():
    x, y = groups.linear_study(0, 2, n=10)
    out = _fit(x, y, mstep_maxit=1, verbose=0)
    assert not out["convergence"]
    assert "limit" in out["reason"]
    prior = hier.GaussianPrior(*out["posterior"].values())
    mode, inv_h, *values, found, _ = hier.single_subject_minimize(
        groups.linear_fit, (x[4], y[4]), 2, prior
    )
    assert found
    assert mode == pytest.approx(out["m"][:, 4], abs=1e-4)
    assert inv_h == pytest.approx(out["inv_h"][..., 4], abs=1e-5)
    assert values == pytest.approx([out["NPL"][4], out["NLPrior"][4]], abs=1e-3)


def test_workers_do_not_change_the_result(monkeypatch):
    monkeypatch.setattr("latentia.cognitive.model.CompiledLikelihoods._worth_threads", 0)
    data = [*zip(*groups.learning_study(0, 10), strict=True)]
    before = copy.deepcopy(data)
    one, two = (hier.EMfit(data, cognitive.rw1a1b_fit, "ba", njobs=n)["m"] for n in (1, 2))
    np.testing.assert_equal([one, data], [two, before])


@pytest.mark.parametrize(
    ("data", "names", "options", "message"),
    [
        ([], "a", {}, "no subjects"),
        ([[[[1.0]], [1.0]]], [], {}, "no parameters"),
        ([[[[1.0]], [1.0]], []], "a", {}, "subject 1 has no data"),
        ([[[[1.0]], [1.0]]], "a", {"mstep_maxit": 0}, "mstep_maxit"),
        ([[[[1.0]], [1.0]]], "a", {"mstep_maxiter": 3}, "did you mean 'mstep_maxit'"),
        ([[[[1.0]], [1.0]]], "a", {"optim_method": "magic"}, "optim_method"),
        ([[[[1.0]], [1.0]]], "a", {"prior": hier.default_prior(3)}, "3 parameters"),
    ],
)
def test_bad_calls(data, names, options, message):
    with pytest.raises(ValueError, match=message):
        hier.EMfit(data, groups.linear_fit, names, **options)
