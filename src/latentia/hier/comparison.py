"""Tables that compare fitted models, and studies of how well they can be told apart."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentia._numerics.parallel import on_cluster, parallel_results
from latentia._progress import progress_bar
from latentia._validation import generator, one_of, whole_number
from latentia.exceptions import InputError
from latentia.hier.likelihoods import likelihoods_of, unwrapped
from latentia.hier.model import EMModel, bic_of, simulated_subjects
from latentia.hier.scores import (
    calc_LME,
    charged,
    count_trials,
    integrated_bic,
    penalised,
    pseudo_r2_from_nll,
)
from latentia.hier.selection import ModelSelection, select_models

Options = Mapping[str, Any] | None
_SIGNS = {"LME": 1, "BICint": -1, "R2": 1}
_HEADINGS = ["LME (largest is best)", "BICint (smallest is best)", "pseudoR^2 (largest is best)"]


class ComparisonRow(NamedTuple):
    name: str
    LME: float | None
    BICint: float | None
    R2: float | None


def _parts(models: Sequence[Any], names: Sequence[str] | None) -> list[tuple[Any, ...]]:
    """Each model as `(name, out, all_data, fit_func)`."""
    parts: list[tuple[Any, ...]] = [
        (name, model.out, model.all_data, model.fit_func)
        if isinstance(model, EMModel)
        else (name, *model[1:])
        for name, model in zip(_names(models, names), models, strict=True)
    ]
    if len({len(part[1]["NLL"]) for part in parts}) > 1:
        raise InputError("the models were fitted to different numbers of subjects")
    return parts


def _names(models: Sequence[Any], names: Sequence[str] | None) -> list[str]:
    if names is None:
        names = [m[0] if isinstance(m, tuple) else f"Model_{n}" for n, m in enumerate(models, 1)]
    if not len(models) or not len(models) == len(names) == len(set(names)):
        raise InputError("one or more models are needed, each with a name of its own")
    return list(names)


def _evidence(out: Mapping[str, Any]) -> tuple[Any, float, Any]:
    if group := out.get("group"):
        return penalised(group.log_evidence, len(group.law.free))
    return calc_LME(out["inv_h"], out["NPL"])


def _row(part: tuple[Any, ...], bic_options: Options, r2_options: Options) -> ComparisonRow:
    (name, out, all_data, fit_func), options = part, dict(bic_options or {})
    lme, group, bic = _evidence(out)[1], out.get("group"), None
    if all_data is not None and fit_func is not None:
        if group and options.keys() <= {"ntrials_total"}:  # the fit has done the integrals
            likelihoods = likelihoods_of(all_data, fit_func, len(out["m"]), 1)
            n_trials = count_trials(likelihoods, options.get("ntrials_total"))
            bic = integrated_bic(group.log_ml, group.error, len(group.law.free), n_trials)
        else:
            bic = bic_of(out, all_data, fit_func, **options)
    r2 = pseudo_r2_from_nll(out["NLL"], **r2_options) if r2_options else None
    return ComparisonRow(name, lme if np.isfinite(lme) else None, bic, r2)


def compare_models(
    models: Sequence[Any],
    model_names: Sequence[str] | None = None,
    metric_order: Sequence[str] = ("LME", "BICint", "R2"),
    bicint_kwargs: Options = None,
    r2_kwargs: Options = None,
) -> list[ComparisonRow]:
    """A row for each model, best first by the first metric available; missing values sort last.

    A model is a fitted `EMModel`, or a tuple `(name, out, all_data, fit_func)`.
    """
    metrics = [one_of("a metric", metric, _SIGNS) for metric in metric_order]
    rows = [_row(part, bicint_kwargs, r2_kwargs) for part in _parts(models, model_names)]

    def rank(row: ComparisonRow) -> list[float]:
        values = [(getattr(row, metric), _SIGNS[metric]) for metric in metrics]
        return [np.inf if value is None else -sign * value for value, sign in values]

    return sorted(rows, key=rank)


def _round(
    models: Sequence[EMModel],
    inputs: Sequence[str],
    simulating: Mapping[str, Any],
    fitting: Mapping[str, Any],
    bic_options: Options,
    r2_options: Options,
    study: tuple[int, list[int], Any],
) -> list[Any]:
    """Every model's scores on subjects that one of them simulates."""
    source, seeds, normals = study
    params = (model := models[source]).to_natural(normals)
    if admissible := getattr(unwrapped(model.fit_func)[0], "admissible", None):
        params = admissible(params)
    subjects = simulated_subjects(model.simulate_seeded(params, seeds[0], **simulating), inputs)
    twins = [rival.with_data(subjects) for rival in models]
    for twin in twins:
        twin.fit(**{"verbose": 0, "seed": seeds[1], **fitting})
    return [_row(part, bic_options, r2_options)[1:] for part in _parts(twins, None)]


class ModelComparison:
    def __init__(self, models: Sequence[Any], model_names: Sequence[str] | None = None) -> None:
        self.models, self.model_names = list(models), _names(models, model_names)
        self.comparison_results: pd.DataFrame | None = None
        self.identifiability_matrix: pd.DataFrame | None = None

    def compare(self, **kwargs: Any) -> pd.DataFrame:
        """`compare_models` as a table."""
        rows = compare_models(self.models, self.model_names, **kwargs)
        table = pd.DataFrame(rows, columns=["Model", *_HEADINGS]).set_index("Model").astype(float)
        self.comparison_results = table if kwargs.get("r2_kwargs") else table.iloc[:, :2]
        return self.comparison_results

    def select(self) -> ModelSelection:
        """Random-effects selection, in which subjects may follow different models."""
        parts = _parts(self.models, self.model_names)
        return select_models({part[0]: charged(*_evidence(part[1])[:2]) for part in parts})

    def identify(
        self,
        mi_inputs: Sequence[str],
        nrounds: int = 10,
        nsubjects: int = 100,
        *,
        sim_kwargs: Options = None,
        fit_kwargs: Options = None,
        bicint_kwargs: Options = None,
        r2_kwargs: Options = None,
        seed: int | None = None,
        verbose: int = 0,
        n_jobs: int | None = None,
        client: Any = None,
    ) -> pd.DataFrame:
        """Let each model simulate subjects, fit every model to them, and count which wins.

        Parameters are transformed standard normals. `mi_inputs` names the simulators' outputs that
        the fit functions take. There is a row for each pair of models. The rounds are shared
        between `n_jobs` processes, or run on a Dask `client`'s cluster.
        """
        if not all(isinstance(model, EMModel) for model in self.models):
            raise InputError("identify needs EMModel objects, each with a simulate_func")
        rng, k = generator(seed), len(self.models)
        whole_number("nsubjects", nsubjects, 2)
        studies = []
        for _, source in np.ndindex(whole_number("nrounds", nrounds, 1), k):
            model, seeds = self.models[source], rng.integers(2**32, size=2).tolist()
            studies.append(
                (source, seeds, rng.standard_normal((nsubjects, len(model.param_names))))
            )
        bare = [model.with_data([]) for model in self.models]
        options = sim_kwargs or {}, fit_kwargs or {}, bicint_kwargs, r2_kwargs
        found: list[Any] = []
        with progress_bar(len(studies), verbose > 0) as advance, on_cluster(client):
            for rows in parallel_results(
                partial(_round, bare, mi_inputs, *options), studies, n_jobs
            ):
                advance(f"round {len(found) // k + 1}")
                found.append(rows)
        scores = np.array(found, dtype=float).reshape(nrounds, k, k, 3)
        signed = scores * list(_SIGNS.values())
        wins = (signed == signed.max(axis=2, keepdims=True)).sum(axis=0)
        pairs = pd.MultiIndex.from_product([self.model_names] * 2, names=["Simulated", "Estimated"])
        table = pd.DataFrame(
            scores.mean(axis=0).reshape(-1, 3), pairs, ["LME", "BICint", "pseudoR2"]
        )
        table[["bestlme", "bestbic", "bestR2"]] = wins.reshape(-1, 3)
        self.identifiability_matrix = table.reset_index()
        return self.identifiability_matrix

    def plot_identifiability(
        self,
        df: pd.DataFrame | None = None,
        metric: str = "LME",
        *,
        nrounds: int | None = None,
        cmap: str = "viridis",
        annotate: bool = True,
        figsize: tuple[float, float] = (8, 6),
    ) -> Any:
        """A heat map of the share of rounds that each model won."""
        from latentia.plots import subjects

        table = self.identifiability_matrix if df is None else df
        if table is None:
            raise InputError("there is nothing to plot; call identify() first")
        counts = {"LME": "bestlme", "BICint": "bestbic", "pseudoR2": "bestR2"}
        column, names = counts[one_of("metric", metric, counts)], table["Simulated"].unique()
        wins = table.pivot(index="Simulated", columns="Estimated", values=column).loc[names, names]
        if not wins.to_numpy().any():
            raise InputError(f"the study has no {metric}; give identify() its r2_kwargs")
        shares = wins.div(nrounds or wins.sum(axis=1), axis=0)
        return subjects.identifiability(shares, metric, cmap, annotate, figsize)
