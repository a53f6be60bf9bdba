"""How right hierarchical fits are: against quadrature, in coverage, and in recovery."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import latentia
from latentia import cognitive, hier
from tests.oracles.groups import LearningGrid, learning_study

HEADER = (
    "| Learning study | Maximum | Fit's shortfall | Evidence less quadrature |\n|---|--:|--:|--:|"
)
# Medians on the natural scale, and standard deviations on the unconstrained one.
_GROUPS = {
    "beta": (5, 0.5),
    "beta1": (5, 0.5),
    "beta2": (4, 0.5),
    "r": (0.1, 0.15),
    "b0": (0.3, 0.5),
}
_GROUPS |= {"b1": (1, 0.5), "phi": (0.3, 0.5), "lambda1": (0.6, 0.5), "dprime": (1.5, 0.5)}
_GROUPS |= {"criterion": (0, 0.3), "v_coef": (1, 0.4), "a": (1.4, 0.2), "t0": (0.35, 0.2)}
_GROUPS |= {
    "z": (0.5, 0.25),
    "sv": (0.8, 0.5),
    "st": (0.15, 0.5),
    "sz": (0.2, 0.5),
    "w_other": (1, 0.5),
}
_SPECIAL = {
    "glmhmm": {"b0_0": (0, 0.4), "b1_0": (3, 0.5), "b0_1": (1.5, 0.4), "b1_1": (0.5, 0.4)}
    | {"p_stay_0": (0.96, 0.5), "p_stay_1": (0.94, 0.5)},
    "pt": {
        "alpha": (0.8, 0.5),
        "beta": (0.8, 0.5),
        "lambda": (1.8, 0.4),
        "gamma": (0.7, 0.7),
        "mu": (1, 0.4),
    },
    "rw3a1b": dict.fromkeys(["alpha_self", "alpha_other", "alpha_noone"], (0.2, 1)),
    "sd_par_k": {"k": (0.05, 1)},
    "sd_lin_k": {"k": (1, 1)},
    "prd_hyp_k": {"k": (1, 1)},
}
_EFFORT = dict.fromkeys(["k", "k_self", "k_other"], (3, 0.7))


def _quadrature() -> Iterator[str]:
    for seed in range(3):
        choices, rewards = learning_study(seed)
        grid = LearningGrid(choices, rewards, 161)
        out = hier.EMfit([*zip(choices, rewards, strict=True)], cognitive.rw1a1b_fit, ["β", "α"])
        best, reached = grid.best(), grid.log_ml(*out["posterior"].values())
        error = out["log_ml"] - reached
        yield f"| seed {seed} | {best:.2f} | {best - reached:.4f} | {error:+.4f} |"


def _coverage(n: int, studies: int = 200) -> str:
    """Learners as in the study above, except that a covariate moves α."""
    means, sds, slope, hits = np.array([-1, 0]), np.array([0.5, 1]), 0.4, []
    for seed in range(studies):
        rng = np.random.default_rng([n, seed])
        age = rng.standard_normal(n)
        x = rng.normal(means, sds, (n, 2)) + np.outer(age - age.mean(), [0, slope])
        natural = hier.norm2alpha(x) * [20, 1]
        sim, (subject, block, _) = cognitive.rw1a1b_sim(natural, seed=rng), np.indices((n, 3, 24))
        columns = {"subject": subject, "block": block, "age": age[subject]}
        columns |= {key: sim[key] for key in ("choices", "rewards")}
        table = pd.DataFrame({key: values.ravel() for key, values in columns.items()})
        found = latentia.fit_subjects(table, "rw1a1b", covariates={"alpha": "age"}, n_jobs=1)
        assert found.converged
        group, each, medians = found.group, found.subjects, hier.norm2alpha(means) * [20, 1]
        bounds = [each[[f"beta_{end}", f"alpha_{end}"]].to_numpy() for end in ("lower", "upper")]
        hits.append([
            *((group["lower"] < medians) & (medians < group["upper"])),
            *((group["sd_lower"] < sds) & (sds < group["sd_upper"])),
            *((found.effects["lower"] < slope) & (slope < found.effects["upper"])),
            ((bounds[0] < natural) & (natural < bounds[1])).mean(),
        ])  # fmt: skip
    return f"| {n} | " + " | ".join(f"{100 * share:.1f}" for share in np.mean(hits, axis=0)) + " |"


def _recovery(name: str) -> str:
    spec, rng = cognitive.MODELS[name], np.random.default_rng(0)
    n_params = len(spec.fit.transforms())
    n_params += sum(parameter.startswith("b0") for parameter in spec.fit.transforms())
    ranges = spec.fit.transforms(n_params)
    groups = _GROUPS | {"k": (0.1, 1)} | (_EFFORT if "ed_" in name[:4] else _SPECIAL.get(name, {}))
    medians, sds = np.transpose([groups.get(parameter, (0.5, 1)) for parameter in ranges])
    means = np.array([r.inverse(m) for r, m in zip(ranges.values(), medians, strict=True)])
    model, n = hier.EMModel(None, spec, list(ranges)), 30 if "7" in name else 100
    x = rng.normal(means, sds, (n, n_params))
    true = (spec.fit.admissible or np.array)(model.to_natural(x))
    fit = model.recover(true, spec.fit.arguments, seed=0)["fit_result"]
    correlations = hier.parameter_recovery(x, fit.group.means).corr
    found = model.to_natural(fit.posterior_mu[None])[0]
    cells = zip(ranges, correlations, found, model.to_natural(x.mean(0)[None])[0], strict=True)
    listed = "; ".join(f"{p} {r:.2f} ({a:.2g}, {b:.2g})" for p, r, a, b in cells)
    return f"| `{name}` | {listed}{'' if fit.convergence else '; not converged'} |"


def rows() -> Iterator[str]:
    yield from _quadrature()
    yield "\n| Subjects | Median β | Median α | sd of β | sd of α | Slope | Subjects' values |"
    yield "|--:" * 7 + "|"
    yield from map(_coverage, (25, 100))
    yield "\n| Model | Correlation with the truth (group median: found, true) |\n|---|---|"
    yield from map(_recovery, cognitive.MODELS)
