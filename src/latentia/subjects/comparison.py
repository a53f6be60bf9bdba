"""What `fit_subjects` returns for several models."""

import functools
from collections.abc import Mapping
from typing import Any

import pandas as pd

from latentia._shown import Shown
from latentia.exceptions import InputError
from latentia.hier import ModelSelection, select_models
from latentia.hier.scores import charged
from latentia.subjects.result import SubjectsResult, as_records, as_text


class SubjectsComparison(Shown):
    """Fits of rival models to the same responses, best first by `lme`. Index it by name.

    It can also be made from separate fits, such as one model with and without a condition.
    """

    def __init__(self, results: Mapping[str, SubjectsResult]) -> None:
        if len({(r.n_trials, *r.log_evidence.index) for r in results.values()}) != 1:
            raise InputError("the fits must be to the same subjects and trials")
        self.results = dict(sorted(results.items(), key=lambda item: -item[1].lme))
        self.best = next(iter(self.results.values()))

    def __getitem__(self, name: str) -> SubjectsResult:
        return self.results[name]

    @functools.cached_property
    def selection(self) -> ModelSelection:
        """Random-effects selection, in which subjects may follow different models."""
        evidences = {name: charged(r.log_evidence, r.lme) for name, r in self.results.items()}
        return select_models(pd.DataFrame(evidences))

    @property
    def table(self) -> pd.DataFrame:
        """By model: the summed scores, and how common the model is among the subjects."""
        names = ["log_ml", "n_params", "lme", "bic", "converged"]
        rows = [[getattr(result, name) for name in names] for result in self.results.values()]
        table = pd.DataFrame(rows, pd.Index(self.results, name="model"), names)
        return table.join(self.selection.models.drop(columns="alpha"))

    @property
    def subjects(self) -> pd.DataFrame:
        """Each subject's probability of following each model."""
        return self.selection.subjects

    def estimates(self) -> pd.DataFrame:
        """Every fit's table of subjects, one under the other, with the model's probability."""
        tables = {
            n: r.subjects.assign(model_probability=self.subjects[n])
            for n, r in self.results.items()
        }
        return pd.concat(tables, names=["model"])

    def summary(self, check: bool = False) -> str:
        table = self.table.drop(columns="exceedance")
        table[["log_ml", "lme", "bic"]] = table[["log_ml", "lme", "bic"]].map("{:.1f}".format)
        risk = (
            f"The chance that all models are equally common is {self.selection.omnibus_risk:.2g}."
        )
        return "\n\n".join(
            [as_text(table.round(3)), risk, f"The best by lme is {self.best.summary(check)}"]
        )

    def to_dict(self, check: bool = False) -> dict[str, Any]:
        fits = [result.to_dict(check) for result in self.results.values()]
        risk = self.selection.omnibus_risk
        return {"comparison": as_records(self.table), "omnibus_risk": risk, "fits": fits}

    def plot(self) -> Any:
        """Each subject's model probabilities, and the group's."""
        from latentia import plots

        return plots.selection(self)

    def __repr__(self) -> str:
        return self.summary()
