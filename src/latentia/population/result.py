"""What `fit_population` returns."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from latentia._numerics import Array
from latentia._numerics.parallel import numerical_work
from latentia._shown import Shown
from latentia.hier import GroupFit
from latentia.hier.estimates import GroupErrors, Z
from latentia.pmc.design import Design
from latentia.population import summary
from latentia.population.coordinates import Coordinates
from latentia.population.individual import IndividualResult, Prior
from latentia.population.law import Population
from latentia.regimes import FitResult


class _ByName(Mapping[Any, FitResult]):
    """Results that are made when they are asked for."""

    def __init__(self, names: pd.Index, make: Callable[[int], FitResult]) -> None:
        self._names, self._make = names, make

    def __getitem__(self, name: Any) -> FitResult:
        if not isinstance(place := self._names.get_loc(name), int | np.integer):
            raise KeyError(name)  # pandas takes "2024-03" for all the days of a month
        return self._make(int(place))

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<the chains of {len(self):,} individuals, by name>"


class PopulationResult(Population, Shown):
    """A group law over chains, and each individual's chain under it. Intervals hold 95 %.

    `pooled` is the one chain for all from which it started, and `fit` the `latentia.hier.GroupFit`
    beneath. `log_ml` is the log marginal likelihood, with the integration error `log_ml_error`.
    """

    def __init__(
        self,
        coordinates: Coordinates,
        fit: GroupFit,
        design: Design,
        centre: Array,
        source: Any,
        pooled: FitResult,
        pooled_log_lik: float,
        options: dict[str, Any],
    ) -> None:
        super().__init__(coordinates, fit.law, design, centre)
        self.fit, self.pooled, self.options, self._source = fit, pooled, options, source
        self.names, self.n_obs, self.n_states = source.names, int(source.n_obs.sum()), self.model.K
        self.log_ml, self.log_ml_error, self._pooled_log_lik = fit.log_ml, fit.error, pooled_log_lik
        self.converged, self.reason = fit.converged, fit.reason
        self.n_params = pooled.n_params + len(fit.law.free) - len(coordinates.moving)
        self.bic = float(self.evidence["bic"].iloc[1])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "individuals"}

    @cached_property
    def individuals(self) -> Any:
        """Each one's chain on its own data: a list for a list of sequences, or else by name."""

        def make(number: int) -> FitResult:
            prior = Prior(self.coordinates, self.law, self.law.design[number])
            theta, dataset = self.fit.means[number], self._source.dataset(number)
            deviations = partial(self._deviations, number)
            return IndividualResult(prior, theta, dataset, self.reason, self.converged, deviations)

        if self._source.is_list:
            return [*map(make, range(len(self.names)))]
        return _ByName(self.names, cache(make) if self._source.sample is self._source else make)

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """One chain for all, against parameters that vary.

        BIC charges the spreads and the covariates' effects by individuals, and the rest by rows.
        """
        shared, counts = self.pooled.n_params, [self.pooled.n_params, self.n_params]
        charges = shared * math.log(self.n_obs) + (np.array(counts) - shared) * math.log(
            len(self.names)
        )
        log_liks = np.array([self._pooled_log_lik, self.log_ml])
        table = {"log_lik": log_liks, "n_params": counts, "bic": charges - 2 * log_liks}
        return pd.DataFrame(table, pd.Index(["pooled", "varying"], name="model"))

    @property
    def log_bayes_factor(self) -> float:
        """For varying against pooled parameters, from their BICs."""
        return float(self.evidence["bic"].iloc[0] - self.bic) / 2

    @cached_property
    def _errors(self) -> GroupErrors:
        return GroupErrors(self.fit, int(np.count_nonzero(self._source.n_obs)))

    @cached_property
    @numerical_work()
    def _slopes(self) -> Array:
        # A move that is never made follows the others of its row, but the data say nothing of it.
        made = [
            not p.name.startswith("transition[") or p.value * self.n_obs > 0.01
            for p in self.coordinates.parameters
        ]
        return self.coordinates.slopes(self.law.coefficients[0]) * np.c_[made]

    @cached_property
    @numerical_work()
    def group(self) -> pd.DataFrame:
        """By parameter. In its own units: the typical individual's `estimate` with its interval,
        and the range of 95 % of individuals. On its `scale`: the `mean` and the `sd`."""
        coordinates = self.coordinates
        mean = coordinates.linked(self.law.coefficients[0])
        table = self._errors.spreads(mean, self._slopes, coordinates.natural, "individuals")
        index = pd.Index([p.name for p in coordinates.parameters], name="parameter")
        roles = np.select(
            [self._slopes[:, self.law.varies].any(axis=1), self._slopes.any(axis=1)],
            ["varies", "shared"],
            "held",
        )
        return pd.DataFrame(table, index).assign(
            scale=[a.scale for a in coordinates.links], role=roles
        )

    @cached_property
    def effects(self) -> pd.DataFrame:
        """The change in a parameter, on its scale, for one unit of an individual's covariate."""
        law, found = self.law, {}
        places = np.cumsum(law.effects).reshape(law.effects.shape) - 1
        for term, scale, acts, place in zip(
            self._design.names, self._design.scales, law.effects[1:], places[1:], strict=True
        ):
            for name, slopes in zip(self.group.index, self._slopes, strict=True):
                if slopes[acts].any():
                    found[name, term] = np.bincount(
                        place[acts], slopes[acts] / scale, len(law.free)
                    )
        gradients = np.reshape([*found.values()], (len(found), len(law.free)))
        index = pd.MultiIndex.from_tuples(found, names=["parameter", "term"])
        return pd.DataFrame(self._errors.contrasts(gradients), index)

    @property
    def correlations(self) -> pd.DataFrame:
        """Between the parameters that vary, over individuals, on their scales."""
        varies = (self.group["role"] == "varies").to_numpy()
        loadings = self._slopes[varies] @ self.law.factor
        loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
        return pd.DataFrame(
            loadings @ loadings.T, self.group.index[varies], self.group.index[varies]
        )

    def _deviations(self, who: int | slice) -> Array:
        """The named parameters' posterior sds, on the scales of their links."""
        return np.sqrt(np.vecdot(self._slopes @ self.fit.total_covariances[who], self._slopes))

    @cached_property
    @numerical_work()
    def parameters(self) -> pd.DataFrame:
        """By individual: each parameter that differs between them, with its interval."""
        own = self.law.varies | self.law.effects[1:].any(axis=0)
        differs = self._slopes[:, own].any(axis=1)
        linked = np.array([*map(self.coordinates.linked, self.fit.means)])
        margin = Z * self._deviations(slice(None))
        values = self.coordinates.natural(np.stack([linked, linked - margin, linked + margin]))
        names = [
            name + end for name in self.group.index[differs] for end in ("", "_lower", "_upper")
        ]
        cells = values[..., differs].transpose(1, 2, 0).reshape(len(linked), -1)
        return pd.DataFrame(cells, self.names, names).assign(
            n_obs=self._source.n_obs, log_evidence=self.fit.log_evidence
        )

    @cached_property
    @numerical_work()
    def unshrunk(self) -> pd.DataFrame:
        """Where each individual's own data point, under a group law five times as wide."""
        means = self.fit.modes_under(5.0)
        linked = np.array([*map(self.coordinates.linked, means)])
        table = pd.DataFrame(self.coordinates.natural(linked), self.names, self.group.index)
        return table.loc[:, table.columns.isin(self.parameters.columns)]

    @cached_property
    def findings(self) -> list[str]:
        """What a reader should know before trusting the tables."""
        return summary.findings(self)

    def headline(self) -> str:
        return f"{len(self.names):,} individuals, each with {self.pooled.headline()}"

    def summary(self) -> str:
        """The group, how individuals differ, and the evidence that they do."""
        return summary.render(self)

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain values, fit for JSON."""
        names = "converged reason n_states n_obs n_params log_ml log_ml_error bic log_bayes_factor"
        plain = {name: getattr(self, name) for name in names.split()}
        tables = {
            name: getattr(self, name).reset_index() for name in ("group", "effects", "evidence")
        }
        return json.loads(pd.Series({
            **plain, "n_individuals": len(self.names), "columns": self.columns,
            "findings": self.findings, "options": self.options,
            **{name: table.to_dict("records") for name, table in tables.items()},
        }).to_json(double_precision=15))  # fmt: skip

    def plot(self) -> Any:
        """Each individual's estimates, shrunk toward the group's."""
        from latentia import plots

        return plots.shrinkage(self)

    def __repr__(self) -> str:
        return f"<PopulationResult: {self.headline()}>"
