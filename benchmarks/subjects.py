"""Hierarchical fits against a plain-Python stand-in for pyEM, and their growth with the group."""

import functools
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

import latentia
from benchmarks import behaviour_baseline as baseline
from benchmarks.harness import timed
from latentia import cognitive, hier
from tests.oracles.groups import LearningGrid, learning_study

HEADER = "| Work | Baseline, s | latentia, s | Ratio | Note |\n|---|--:|--:|--:|---|"


@cognitive.trial_model(
    parameters={"beta": (0, 20), "alpha": (0, 1)},
    responses={"choices": 2},
    outcomes=["rewards"],
    state={"Q": [0.5, 0.5]},
)
def own_learner(p, s, t):
    log_p = cognitive.log_bernoulli(p.beta * (s.Q[1] - s.Q[0]), t.choices)
    s.Q[t.choices] += p.alpha * (t.rewards - s.Q[t.choices])
    return log_p


def _row(work: str, theirs: float, ours: float, note: str) -> str:
    return f"| {work} | {theirs:,.1f} | {ours:,.3f} | {theirs / ours:,.1f} | {note} |"


def _warm(job):
    job()
    return timed(job)


def _fit(data, function, n_params):
    return hier.EMfit(data, function, [""] * n_params, verbose=0, njobs=1)


def _table(choices, rewards):
    subject, block, _ = np.indices(choices.shape).reshape(3, -1)
    columns = {"choices": choices.ravel(), "rewards": rewards.ravel()}
    return pd.DataFrame({"subject": subject, "block": block, **columns})


def _learning() -> Iterator[str]:
    choices, rewards = learning_study(0)
    data, grid, table = (
        [*zip(choices, rewards, strict=True)],
        LearningGrid(choices, rewards),
        _table(choices, rewards),
    )
    run, best = baseline.fit(data, baseline.learning_fit, 2), grid.best()
    short = best - grid.log_ml(*run.prior.init_moments())
    jobs = {
        "built-in": lambda: _fit(data, cognitive.rw1a1b_fit, 2)["group"],
        "`fit_subjects`": lambda: latentia.fit_subjects(table, "rw1a1b", n_jobs=1).fit,
        "user's compiled model": lambda: _fit(data, own_learner.fit, 2)["group"],
        "the baseline's own `fit_func`": lambda: _fit(data, baseline.learning_fit, 2)["group"],
    }
    for name, job in jobs.items():
        ours = timed(job) if "own" in name else _warm(job)
        law = ours.result.law
        own = best - grid.log_ml(law.means[0], law.covariance.diagonal())
        assert own < short
        note = f"{short:.2f} and {abs(own):.3f} short of the maximum"
        yield _row(f"learning, 100 × 72: {name}", sum(run.seconds), ours.seconds, note)

    # The baseline's error is measured with a compiled likelihood, and its time with its own.
    law, rng = run.prior.init_moments(), np.random.default_rng(0)
    exact, likelihoods = grid.log_ml(*law), cognitive.rw1a1b_fit.likelihoods(data, 2, 1)
    draws = (rng.normal(law[0], np.sqrt(law[1]), (100, 2000, 2)) for _ in range(20))
    sums = [np.log(np.exp(likelihoods.log_lik(np.arange(100), x)).mean(1)).sum() for x in draws]
    error = 2 * np.sqrt(np.mean((np.array(sums) - exact) ** 2))
    sample = timed(
        lambda: baseline.log_ml_by_prior_draws(data, baseline.learning_fit, run.prior, 50, rng)
    )
    ours = _warm(lambda: hier.calc_BICint(data, "ba", *law, cognitive.rw1a1b_fit, njobs=1))
    own = abs(ours.result + 2 * exact - 4 * np.log(choices.size))
    assert own < error
    note = f"errors {error:.2f} and {own:.4f}; baseline scaled from 50 draws"
    yield _row("integrated BIC, 2,000 draws", 40 * sample.seconds, ours.seconds, note)


def _study(spec, n: int, means, sds):
    """Simulated subjects, and the time of our fit to them."""
    rng, d = np.random.default_rng(0), len(means)
    sim = spec.sim(hier.EMModel(None, spec).to_natural(rng.normal(means, sds, (n, d))), seed=0)
    data = [[sim[key][s] for key in spec.fit.arguments] for s in range(n)]
    ours = _warm(lambda: _fit(data, spec.fit, d))
    assert ours.result["convergence"]
    return data, ours.seconds


def _ending(run: baseline.Run) -> str:
    ending = "converged in" if run.converged else "cut off after"
    return f"baseline {ending} {len(run.seconds)} iterations"


def _two_step(n: int) -> str:
    """The baseline's evaluations are counted with a compiled likelihood, and timed with its own."""
    spec, d = cognitive.hybrid_mbmf_model, 7
    data, ours = _study(spec, n, [-1, -1.5, 0, 0, 0, 0, 0.1], [0.5, 0.5, 1, 1, 1, 1, 0.1])
    compiled, calls = spec.fit.likelihoods(data, d, 1), 0

    def fast(x, subject, prior):
        nonlocal calls
        value = -compiled.log_lik(subject, x[None, None])[0, 0]
        calls += np.isfinite(value)  # an impossible point costs the baseline nothing
        return value - prior.logpdf(x) if np.isfinite(value) else 1e7

    with np.errstate(all="ignore"):
        run = baseline.fit(np.arange(n)[:, None, None], fast, d, 20)
    x, counted = np.zeros(d), calls
    each = timed(lambda: [baseline.two_step_fit(x, *arguments, run.prior) for arguments in data])
    assert np.allclose([fast(x, np.array([s]), run.prior) for s in range(n)], each.result)
    return _row(f"two-step, {n} × 200", counted * each.seconds / n, ours, _ending(run))


def _diffusion(n: int) -> str:
    """The baseline itself is run, since when it stops depends on the rounding of its likelihood."""
    spec = cognitive.ddm4_model
    data, ours = _study(spec, n, [1, 0.3, -1.2, 0], [0.3, 0.15, 0.15, 0.2])
    with np.errstate(all="ignore"):
        run = baseline.fit(data, baseline.diffusion_fit, 4, 25)
    same = [0, np.log(2), np.log(0.5 * hier.norm2alpha(-2.2)), 0]  # its origin, on our scales
    for arguments in data:
        assert np.isclose(
            baseline.diffusion_fit(np.zeros(4), *arguments), spec.fit(same, *arguments)
        )
    return _row(f"diffusion, {n} × 150", sum(run.seconds), ours, _ending(run))


def _growth() -> Iterator[str]:
    tables = {n: _table(*learning_study(1, n)) for n in (100, 5000)}
    yield "\n| Work | Seconds |\n|---|--:|"
    for name, use in (
        ("fit", lambda found: found),
        ("fit and all tables", lambda found: (found.group, found.subjects, found.trials)),
    ):
        small, large = (
            _warm(lambda t=t, use=use: use(latentia.fit_subjects(t, "rw1a1b", n_jobs=1))).seconds
            for t in tables.values()
        )
        yield f"| `fit_subjects`, {name}, 100 subjects | {small:.3f} |"
        yield f"| the same for 5,000 | {large:.2f} ({large / small:.0f} times as long) |"
    models = [
        hier.EMModel(None, m) for m in (cognitive.rw1a1b_model, cognitive.rw2a1b_model, forgetful)
    ]
    study = hier.ModelComparison(models, ["one rate", "two rates", "forgetful"])
    run = functools.partial(study.identify, ["choices", "rewards"], seed=0, fit_kwargs={"njobs": 1})
    run(1, 10, sim_kwargs={"nblocks": 3, "ntrials": 24})
    start = time.perf_counter()
    table = run(10, 100, sim_kwargs={"nblocks": 3, "ntrials": 24})
    right = table.query("Simulated == Estimated")["bestlme"].sum()
    work = f"identifiability, 3 learners × 10 rounds × 100 subjects ({right} of 30 right)"
    yield f"| {work} | {time.perf_counter() - start:.1f} |"


@cognitive.trial_model(
    parameters={"beta": (0, 20), "alpha": (0, 1), "decay": (0, 1)},
    responses={"choices": ["A", "B"]},
    outcomes=["rewards"],
    state={"Q": [0.5, 0.5]},
    task=lambda rng, shape: {"rewards": rng.random((*shape, 2)) < [0.8, 0.2]},
)
def forgetful(p, s, t):
    log_p = cognitive.log_softmax(s.Q, p.beta, t.choices)
    s.Q[t.choices] += p.alpha * (t.rewards - s.Q[t.choices])
    s.Q[1 - t.choices] += p.decay * (0.5 - s.Q[1 - t.choices])
    return log_p


def _strategies(k: int, n: int = 100, trials: int = 500) -> str:
    """Three regressors, with weights drawn at random for each state."""
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 2, 3 * k) + 0.3 * rng.standard_normal((n, 3 * k))
    params = np.hstack([weights, hier.norm2alpha(rng.normal(3, 0.3, (n, k)))])
    sim = cognitive.glmhmm_sim(params, trials, seed=1, states=k)
    table = pd.DataFrame(sim["X"].reshape(-1, 3), columns=[*"abc"])
    table = table.assign(subject=np.arange(n).repeat(trials), Y=sim["Y"].ravel())
    options = {"columns": {"X": [*"abc"]}, "options": {"states": k}, "n_jobs": 1}
    latentia.fit_subjects(table[: 2 * trials], "glmhmm", max_iter=1, **options)  # which compiles
    ours = timed(lambda: latentia.fit_subjects(table, "glmhmm", **options))
    assert ours.result.converged
    return f"| `fit_subjects`, GLM-HMM with {k} states, {n} × {trials} | {ours.seconds:.1f} |"


def rows() -> Iterator[str]:
    yield from _learning()
    yield _two_step(30)
    yield from map(_diffusion, (30, 100))
    yield from _growth()
    yield from map(_strategies, (2, 3, 5))
