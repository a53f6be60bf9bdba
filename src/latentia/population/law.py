"""A fitted population without its data: enough to adapt to a new individual, and to be saved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from latentia._files import PathLike
from latentia._numerics import Array
from latentia._numerics.parallel import numerical_work
from latentia._validation import validated
from latentia.exceptions import InputError
from latentia.hier import NormalLaw
from latentia.pmc import PMCModel
from latentia.pmc.design import Design
from latentia.pmc.observations import Observations
from latentia.pmc.observing import covariate_values
from latentia.population.coordinates import Coordinates
from latentia.population.individual import IndividualResult, Prior
from latentia.regimes import FitResult
from latentia.regimes.dataset import Dataset
from latentia.regimes.record import Record

_VERSION = 1


def design_rows(design: Design, table: pd.DataFrame | None, names: pd.Index) -> Array:
    """(S, C) columns for the individuals' covariates."""
    rows, values = Observations(np.zeros(len(names)), [len(names)]), {}
    rows.locate = lambda row: f"individual {names[row]}"  # type: ignore[method-assign]
    for each in design.covariates:
        if table is None or each.name not in table:
            raise InputError(f"this population needs the individual's covariate {each.name!r}")
        if (absent := table[each.name].isna().to_numpy()).any():
            raise InputError(f"individual {names[absent.argmax()]} has no {each.name}")
        values[each.name] = covariate_values(each, table[each.name], rows)
    return design.matrix(values, rows.y)


class Population:
    """`model` is the typical individual: at the group's means, with average covariates."""

    def __init__(
        self, coordinates: Coordinates, law: NormalLaw, design: Design, centre: Array
    ) -> None:
        """`design` codes the individuals' covariates, which `law` measures from `centre`."""
        self.coordinates, self.law, self._design, self._centre = coordinates, law, design, centre
        self.columns, self.model = (
            list(coordinates.columns),
            coordinates.model_at(law.coefficients[0]),
        )
        self.reading: dict[str, Any] = {}  # how the command read its file

    @numerical_work()
    def _newcomer(self, data: Any, covariates: Any, sides: Any) -> tuple[Prior, Dataset]:
        if not isinstance(covariates, Mapping | pd.Series | None):
            raise InputError("covariates must map each name to this individual's value")
        table = None if covariates is None else pd.DataFrame([dict(covariates)])
        if unknown := set(() if table is None else table) - {
            c.name for c in self._design.covariates
        }:
            raise InputError(f"this population has no covariate {unknown.pop()!r}")
        row = design_rows(self._design, table, pd.Index(["(new)"])) - self._centre
        if "row_covariates" in sides:
            sides["covariates"] = sides.pop("row_covariates")
        dataset = (
            FitResult(self.model, Record(columns=self.columns), None).apply(data, **sides).dataset
        )
        return Prior(self.coordinates, self.law, np.append(1.0, row)), dataset

    def adapt(self, data: Any, covariates: Any = None, **sides: Any) -> FitResult:
        """The chain of a new individual, shrunk toward the group's.

        `covariates` maps names to their values; `row_covariates`, `labels` and `start` go by row.
        """
        prior, dataset = self._newcomer(data, covariates, sides)
        theta = prior.posterior(dataset.observations).mean[0]
        return IndividualResult(prior, theta, dataset, "adapted from a population", True)

    def score(self, data: Any, covariates: Any = None, **sides: Any) -> float:
        """The log marginal likelihood of a new individual's data. The options are `adapt`'s."""
        prior, dataset = self._newcomer(data, covariates, sides)
        return float(prior.posterior(dataset.observations).log_z[0])

    def save(self, path: PathLike) -> Path:
        """Write the typical individual's model file, with a table that `population.load` reads."""
        law, coordinates = self.law, self.coordinates
        table = {
            "version": _VERSION, "moving": coordinates.moving, "box": coordinates.box,
            "centre": self._centre, "design": self._design.model_dump(exclude_defaults=True),
            **{name: getattr(law, name) for name in _OF_LAW}, "pooled": coordinates.origin.raw,
        }  # fmt: skip
        about = {"columns": self.columns, "reading": self.reading}
        return self.model.with_table("fit", about).with_table("population", table).save(path)


_OF_LAW = ("coefficients", "root", "effects", "links", "scale", "unit")


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: int
    moving: list[int]
    box: list[list[float]]
    centre: list[float]
    design: Design
    coefficients: list[list[float]]
    root: list[list[float]]
    effects: list[list[bool]]
    links: list[list[bool]]
    scale: list[float]
    unit: list[float]
    pooled: dict[str, Any]


@numerical_work()
def load(path: PathLike) -> Population:
    """Open a saved population, to adapt it to new individuals."""
    model = PMCModel(path)
    if not (table := model.table("population")):
        raise InputError(f"{path} holds one chain, not a population; open it with latentia.load")
    if table.get("version") != _VERSION:
        raise InputError(
            f"{path}: this version of latentia reads populations of version {_VERSION}"
        )
    stored = validated(_Stored, table, f"{path}: [population]")
    pooled, d, c = PMCModel.from_dict(stored.pooled), len(stored.moving), len(stored.design.names)
    columns = model.table("fit").get("columns", ["y"])
    size = len(Coordinates.bare(pooled).start)
    shapes = {"box": (2, size), "centre": (c,), "scale": (d,), "unit": (d,), "root": (d, d)}
    shapes |= {"links": (d, d), "coefficients": (c + 1, d), "effects": (c + 1, d)}
    for name, shape in shapes.items():
        if np.shape(np.array(getattr(stored, name), dtype=object)) != shape:
            raise InputError(f"{path}: [population]: {name} must have the shape {shape}")
    parts = [np.array(getattr(stored, name)) for name in _OF_LAW]
    sound = all(np.isfinite(part).all() for part in parts) and min(stored.unit + stored.scale) > 0
    if not (sound and set(stored.moving) <= set(range(size)) and len(columns) == pooled.d):
        raise InputError(f"{path}: [population] does not match its pooled model")
    coordinates = Coordinates(pooled, columns, np.array(stored.box), np.array(stored.moving))
    law = NormalLaw(np.eye(1, c + 1), *parts)
    population = Population(coordinates, law, stored.design, np.array(stored.centre))
    population.reading = model.table("fit").get("reading", {})
    return population
