"""One verdict on a chain, from many symptoms, allowing for their number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np

from latentia._numerics import Array
from latentia._numerics.bootstrap import monte_carlo_p
from latentia._numerics.parallel import numerical_work
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.tables import frame
from latentia.pmc.uncertainty.replicas import refitted
from latentia.regimes.checks.symptoms import ONE_SIDED, Symptom, symptoms, worth_testing
from latentia.regimes.checks.trial import Trial, p_text, require_rows, stretches
from latentia.regimes.checks.wording import finding, name_of, part_name
from latentia.regimes.summary import Text, table, wrapped

_ROUNDS = (5, 10, 15, 20)
_SHOWN = 4  # findings in the summary


@dataclass(frozen=True)
class Verdict:
    """`p_value` is that of the whole model. Each test's allows for all the others."""

    fits: bool
    p_value: float
    alpha: float
    findings: list[str]  # what does not fit and what to try, the worst first
    rows: list[dict[str, Any]]
    untested: list[str]  # margins and copulas with too few rows
    n_replicates: int
    refitted: bool  # whether the test allowed for the model's having been fitted to these data

    @property
    def tests(self) -> Any:
        """A table of each test's `p_value`, its strongest `symptom`, and that one's `z` score."""
        return frame(self.rows, None).set_index("test")  # type: ignore[arg-type]

    def to_dict(self) -> dict[str, Any]:
        return {"tests" if key == "rows" else key: value for key, value in asdict(self).items()}

    def summary(self) -> str:
        p = p_text(self.p_value, self.n_replicates)
        verdict = "No misfit was found" if self.fits else "The model does not fit"
        parts = [f"{verdict} ({p}, over {len(self.rows)} tests together)."]
        if self.findings:
            parts.append("\n".join(wrapped(f"- {text}", "  ") for text in self.findings[:_SHOWN]))
        if len(self.findings) > 1:
            parts.append("One fault can fail several tests, so start with the first.")
        rows = [["test", "p", "z", ""]]
        for row in self.rows:
            result = f"fails: {row['symptom']}" if row["p_value"] <= self.alpha else "passes"
            rows.append([row["test"], f"{row['p_value']:.3f}", f"{row['z']:.1f}", result])
        method = f"The p-values come from {self.n_replicates} series drawn from the model, "
        method += "each refitted." if self.refitted else "which was taken as given, not as fitted."
        if self.untested:
            method += f" Too rare to test: {', '.join(self.untested)}."
        return Text("\n\n".join([*parts, table(rows, left=(0, 3)), wrapped(method)]))

    def __bool__(self) -> bool:
        return self.fits

    def __repr__(self) -> str:
        return str(self.summary())


def adjusted(observed: Array, draws: Array, one_sided: Array) -> Array:
    """Westfall and Young's step-down p-values, which hold the chance of any false alarm.

    The data count among the replicates in each mean and spread, so that all are exchangeable.
    """
    values = np.vstack([observed, draws])
    z = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
    z = np.where(one_sided, z, np.abs(z))
    order = np.argsort(z[0])
    rivals = np.maximum.accumulate(z[1:, order], axis=1)
    p = [monte_carlo_p(z[0, n], rival) for n, rival in zip(order, rivals.T, strict=True)]
    return np.maximum.accumulate(p[::-1])[::-1][np.argsort(order)]


def _measured(
    model: PMCModel, refit: bool, tested: Sequence[Array], whole: Observations
) -> list[Symptom]:
    model, data = stretches(model, whole)
    return symptoms(refitted(model, data)[0] if refit else model, data, whole, tested, refit)


def _values(model: PMCModel, refit: bool, tested: Sequence[Array], whole: Observations) -> Array:
    return np.array([symptom.value for symptom in _measured(model, refit, tested, whole)])


def _untested(model: PMCModel, tested: Sequence[Array]) -> list[str]:
    keys = [tuple(key.values()) for key in model.margin_keys]
    names = [part_name("margin", key, model) for key in keys if not tested[0][key].any()]
    for pair in np.argwhere(~tested[1]).tolist() if model.copulas and model.d == 1 else ():
        names += [part_name("copula", pair, model)] * bool(model.copula(*pair).n_params)
    return names


@numerical_work()
def check(
    model: PMCModel, data: Observations, columns: Sequence[str], refit: bool, trial: Trial
) -> Verdict:
    require_rows(data)
    data.require_variation(columns, stuck_ok=True)
    tested = worth_testing(*stretches(model, data))
    found = _measured(model, refit, tested, data)
    observed = np.array([symptom.value for symptom in found])
    one_sided = np.array([symptom.kind in ONE_SIDED for symptom in found])
    names = np.array([name_of(symptom, model, columns) for symptom in found])
    groups = {str(name): np.flatnonzero(names == name) for name in dict.fromkeys(names)}

    def p_values(draws: Array) -> list[float]:
        each = adjusted(observed, draws, one_sided)
        return [float(each[group].min()) for group in groups.values()]

    statistic = partial(_values, model, refit, tested)
    draws = trial.draws(statistic, observed, p_values, model, data, _ROUNDS)
    z = (observed - draws.mean(axis=0)) / (draws.std(axis=0, ddof=1) + 1e-300)
    sizes, rows, failures = np.where(one_sided, z, np.abs(z)), [], []
    for (name, group), p in zip(groups.items(), p_values(draws), strict=True):
        worst = group[sizes[group].argmax()]
        rows.append(
            {"test": name, "p_value": p, "symptom": found[worst].kind, "z": float(z[worst])}
        )
        failures += [worst] * (p <= trial.alpha)
    failures.sort(key=lambda n: -sizes[n])
    findings = [finding(found[n], bool(z[n] > 0), model, data, columns) for n in failures]
    if failures and not refit:
        findings.insert(
            0, "The model is not the best fit to these data alone. Try fitting it to them."
        )
    return Verdict(
        fits=not failures,
        p_value=min(row["p_value"] for row in rows),
        alpha=trial.alpha,
        findings=findings,
        rows=rows,
        untested=_untested(model, tested),
        n_replicates=len(draws),
        refitted=refit,
    )
