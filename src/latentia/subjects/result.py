"""What `fit_subjects` returns for one model."""

import functools
import json
from typing import Any

import numpy as np
import pandas as pd

from latentia._numerics import Array
from latentia._numerics.parallel import numerical_work
from latentia._shown import Shown
from latentia._validation import generator, whole_number
from latentia.cognitive.replay import Replay, is_discrete
from latentia.hier import GroupFit
from latentia.hier.scores import integrated_bic, penalised
from latentia.subjects import checks
from latentia.subjects.estimates import GroupEstimates
from latentia.subjects.layout import Layout
from latentia.subjects.study import Study, shown


def as_text(table: pd.DataFrame) -> str:
    return table.reset_index().to_string(index=False, float_format="{:.3g}".format, na_rep="")


def _span(low: float, high: float) -> str:
    return "not identified" if np.isnan(low) else f"{low:.3g} to {high:.3g}"


def as_records(table: pd.DataFrame) -> Any:
    return json.loads(table.reset_index().to_json(orient="records", double_precision=15))


class SubjectsResult(Shown):
    """A group law, and each subject's parameters under it. Intervals hold 95 %.

    `log_ml` is the log marginal likelihood, with the integration error `log_ml_error`. `lme` and
    `bic` charge it for the `n_params` group parameters, by subjects and by trials. `fit` is the
    `latentia.hier.GroupFit` beneath, on the unconstrained scale.
    """

    def __init__(self, name: str, study: Study, layout: Layout, fit: GroupFit, seed: int) -> None:
        self.name, self.fit, self._study, self._layout, self._seed = name, fit, study, layout, seed
        self.log_ml, self.log_ml_error, self.n_params = fit.log_ml, fit.error, len(fit.law.free)
        self.converged, self.reason = fit.converged, fit.reason
        self.log_evidence = pd.Series(fit.log_evidence, study.names, name="log_evidence")
        self.n_trials = int(layout.likelihoods.n_trials.sum())
        self.n_missed = len(study.table) - self.n_trials
        self.lme = penalised(fit.log_evidence, self.n_params)[1]
        self.bic = float(integrated_bic(fit.log_ml, fit.error, self.n_params, self.n_trials))

    @functools.cached_property
    def options(self) -> dict[str, Any]:
        """Those of the call that are known, for a report."""
        return {"subject": self._study.names.name, "seed": self._seed}

    @functools.cached_property
    def _estimates(self) -> GroupEstimates:
        return GroupEstimates(self._layout, self.fit)

    @functools.cached_property
    def _draws(self) -> Array:
        return self.fit.draws()

    @functools.cached_property
    def group(self) -> pd.DataFrame:
        """By parameter. On the natural scale: the median subject's `estimate` with its interval,
        and the range of 95 % of subjects. On the unconstrained one: the `mean` and `sd`."""
        return self._estimates.group()

    @functools.cached_property
    def effects(self) -> pd.DataFrame:
        """Differences between conditions, and slopes of covariates, on the unconstrained scale."""
        return self._estimates.effects()

    @property
    def correlations(self) -> pd.DataFrame:
        """Between the parameters that vary, over subjects, on the unconstrained scale."""
        varies = self.fit.law.varies
        covariance, labels = self.fit.law.covariance[varies][:, varies], self.group.index[varies]
        sd = np.sqrt(covariance.diagonal())
        return pd.DataFrame(covariance / sd / sd[:, None], labels, labels)

    @functools.cached_property
    def subjects(self) -> pd.DataFrame:
        """By subject: each parameter on the natural scale, with its interval."""
        bounds = np.quantile(self._draws, [0.025, 0.975], axis=1)
        values = self._estimates.natural(np.stack([self.fit.means, *bounds])).transpose(1, 2, 0)
        if len(self.fit.law.effects) == 1:  # what all share is known as well as the group knows it
            shared = ~self.fit.law.varies
            values[:, shared] = self.group.loc[shared, ["estimate", "lower", "upper"]]
        values[:, self.group["mean_se"].isna(), 1:] = np.nan
        names = [label + end for label in self._layout.labels for end in ("", "_lower", "_upper")]
        table = pd.DataFrame(values.reshape(len(values), -1), self._study.names, names)
        return table.assign(
            n_trials=self._layout.likelihoods.n_trials, log_evidence=self.log_evidence
        )

    @functools.cached_property
    def trials(self) -> pd.DataFrame:
        """By row of the table, at each subject's estimates: `log_lik`, each choice's probability,
        the state before the trial, and the model's outputs. Missed trials hold NaN."""
        likelihoods = self._layout.likelihoods
        model, trials = likelihoods.model, likelihoods.trials
        replay = Replay(
            model, trials, likelihoods.natural(self.fit.means)[trials.subject, trials.cell]
        )
        arrays = {"log_lik": replay.log_lik}
        if is_discrete(model):
            arrays["prob"] = replay.chances.reshape(
                -1, *(model.columns[n].n_codes for n in model.responses)
            )
        arrays |= {name: replay.before[name] for name in model.mechanism.state if name[0] != "_"}
        arrays |= {name: replay.after[name] for name in model.mechanism.outputs if name[0] != "_"}
        columns = {
            "_".join(map(str, (name, *at * (values[0].size > 1)))): values[:, *at]
            for name, values in arrays.items()
            for at in np.ndindex(values.shape[1:])
        }
        table = self._study.table
        return pd.DataFrame(columns, trials.rows).reindex(range(len(table))).set_axis(table.index)

    def predictive_check(self, replicates: int = 200) -> pd.DataFrame:
        """Statistics of the real responses, against those of responses drawn from the fit.

        Each replicate draws every subject's parameters from their posterior, and then each trial's
        response given the real trials before it. `p_value` is two-sided.
        """
        draws = self._draws[:, : whole_number("replicates", replicates, 2, self._draws.shape[1])]
        with numerical_work():
            return checks.predictive_check(self._layout.likelihoods, draws, generator(self._seed))

    @property
    def findings(self) -> list[str]:
        """What a reader should know before trusting the tables."""
        group, law, found = self.group, self.fit.law, []
        if not self.converged:
            found.append(f"The fit did not converge: {self.reason}.")
        if (flat := group["mean_se"].isna().to_numpy()).any():
            names = ", ".join(group.index[flat])
            found.append(f"Not identified by these data: {names}. Fix or remove a parameter.")
        if (vague := (group["mean_se"] > law.scale).to_numpy()).any():
            names = ", ".join(group.index[vague])
            found.append(f"The data hardly determine {names}. Fixing a parameter may help.")
        if (alike := law.varies & ~(flat | vague) & (group["sd_lower"] == 0).to_numpy()).any():
            found.append(f"Subjects do not clearly differ in {', '.join(group.index[alike])}.")
        if len(silent := self._study.names[self._layout.likelihoods.n_trials == 0]):
            names = ", ".join(map(shown, silent))
            found.append(f"Subjects who missed every trial have the group's values: {names}.")
        if self.fit.family == "gaussian":
            found += self.fit.far_out("subjects", [*map(shown, self._study.names)], group.index)
        return found

    def summary(self, check: bool = False) -> str:
        """The fit in words and tables; with `check`, also the predictive check."""
        group = self.group
        shown_columns = {
            "estimate": group["estimate"],
            "95 % interval": [*map(_span, group["lower"], group["upper"])],
            "95 % of subjects": [
                _span(row.subjects_lower, row.subjects_upper) if row.sd else "shared"
                for row in group.itertuples()
            ],
        }
        parts = [
            f"{self.name}: {len(self.log_evidence):,} subjects, {self.n_trials:,} trials"
            + f", {self.n_missed:,} more missed" * bool(self.n_missed) + ".",
            as_text(pd.DataFrame(shown_columns)),
        ]  # fmt: skip
        if len(self.effects):
            parts.append(f"Effects, on the unconstrained scale:\n{as_text(self.effects)}")
        links = np.tril(self.fit.law.links, -1)
        if len(linked := group.index[links.any(axis=0) | links.any(axis=1)]):
            correlations = self.correlations.loc[linked, linked].round(2)
            parts.append(f"Correlations between subjects' values:\n{as_text(correlations)}")
        if check:
            parts.append(f"Posterior predictive check:\n{as_text(self.predictive_check())}")
        scores = f"Log marginal likelihood {self.log_ml:.2f} (error {self.log_ml_error:.2f})"
        scores += f" with {self.n_params} group parameters; integrated BIC {self.bic:.1f}."
        return "\n\n".join([*parts, "\n".join([scores, *self.findings])])

    def to_dict(self, check: bool = False) -> dict[str, Any]:
        """The summary, as plain values."""
        names = (
            "name converged reason log_ml log_ml_error lme bic n_params n_trials n_missed findings"
        )
        tables = {
            name: as_records(getattr(self, name)) for name in ("group", "effects", "correlations")
        }
        if check:
            tables["predictive_check"] = as_records(self.predictive_check())
        return {name: getattr(self, name) for name in names.split()} | tables

    def plot(self) -> Any:
        """Each subject's estimates beside the group's, and the predictive check."""
        from latentia import plots

        return plots.estimates(self, check=True)

    def __repr__(self) -> str:
        return self.summary()
