"""Where the individuals' data are: in memory, or in a folder of Parquet files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentia._numerics.parallel import parallel_map
from latentia._numerics.resident import runs_of
from latentia._validation import listed, suggestion
from latentia.exceptions import InputError
from latentia.pmc import PMCModel
from latentia.pmc.observations import Observations, holds_sequences
from latentia.pmc.observing import joined
from latentia.pmc.steps import needs_grid
from latentia.regimes import FitResult
from latentia.regimes.dataset import Dataset

# A batch is worth a trip to a worker. A pass over an individual costs as much as this many rows
# beside its own, and many times more where gaps are integrated out.
_BATCH_ROWS, _OVERHEAD_ROWS, _GAP_COST = 60_000, 4_000, 20
_STUCK_ROWS = 10
_POOLED_ROWS = 200_000  # read from a folder, to find the pooled model


@dataclass
class InMemory:
    """`sequences` lie in the order of `names`, `counts` for each individual."""

    names: pd.Index
    sequences: list[Any]
    counts: list[int]
    covariates: pd.DataFrame | None = None  # with a row for each individual
    sides: dict[str, Any] = field(default_factory=dict)  # what `fit` takes by row
    is_list: bool = False

    @property
    def sample(self) -> InMemory:
        return self

    def identity(self) -> list[Any]:
        """What a checkpoint must match, beside the pooled fit's own data."""
        return [self.counts]

    def datasets(self, pooled: FitResult) -> list[Dataset]:
        """Each individual's part of the data that were pooled."""
        whole, parts = pooled.dataset, []
        data = whole.observations
        for end, count in zip(np.cumsum(self.counts), self.counts, strict=True):
            first, lengths = data.first_rows[end - count], data.lengths[end - count : end]
            own = data.taken(slice(first, first + lengths.sum()), lengths)
            own.many = count > 1
            parts.append(
                Dataset(own, whole.columns, whole.indexes[end - count : end], whole.categories)
            )
        return parts

    def refuse_stuck(self, pooled: FitResult) -> None:
        """An individual with one value, which the rest never have, would take the group with it."""
        data = pooled.dataset.observations
        firsts = data.first_rows[np.cumsum(self.counts) - self.counts]
        channels, laws = data.y.reshape(len(data), -1).T, pooled.model.margins[0].channels
        for name, y, law in zip(pooled.columns, channels, cycle(laws)):
            if law.lattice:  # counts, categories and rounded values have a bounded likelihood
                continue
            low, high = np.fmin.reduceat(y, firsts), np.fmax.reduceat(y, firsts)
            stuck = (low == high) & (np.add.reduceat(~np.isnan(y), firsts) >= _STUCK_ROWS)
            others = y[~np.repeat(stuck, np.diff(firsts, append=len(y)))]
            for n in np.flatnonzero(stuck)[~np.isin(low[stuck], others)]:
                raise InputError(
                    f"every value of {name!r} is {low[n]:g} for individual {self.names[n]}, "
                    "as from a stuck sensor; leave it out, or mark those values as missing"
                )

    def attach(self, pooled: FitResult) -> tuple[list[Any], list[int]]:
        """Batches of the individuals' observations, and how many each holds."""
        self._datasets = self.datasets(pooled)
        members = [dataset.observations for dataset in self._datasets]
        costs = [
            (len(own) + _OVERHEAD_ROWS) * (_GAP_COST if needs_grid(pooled.model, own) else 1)
            for own in members
        ]
        runs = runs_of(costs, _BATCH_ROWS)
        self.n_obs = np.array([own.n_observed for own in members])
        return [[members[n] for n in run] for run in runs], [len(run) for run in runs]

    def dataset(self, number: int) -> Dataset:
        return self._datasets[number]


def sorted_covariates(tables: list[pd.DataFrame], names: pd.Index) -> tuple[Any, Any]:
    """Of the individuals' covariates by row: a table of those that have one value for each, which
    act on their parameters; and the tables of the others, which act as in `fit`. Or None."""
    if not tables:
        return None, None
    groups = pd.concat(tables, keys=range(len(tables))).groupby(level=0)
    steady = groups.nunique().max() <= 1
    return (
        groups.first().loc[:, steady].set_axis(names) if steady.any() else None,
        None if steady.all() else [table.loc[:, ~steady] for table in tables],
    )


@dataclass(frozen=True)
class Layout:
    """The columns of a long table."""

    by: Any
    columns: list[str] | None
    covariates: list[str]
    labels: list[str]  # at most one

    @property
    def beside(self) -> list[str]:
        return self.covariates + self.labels

    def split(self, table: pd.DataFrame, recount: bool = False) -> InMemory:
        """With `recount`, each individual's rows are numbered from 0."""
        present = [str(name) for name in table]
        for name in [self.by, *(self.columns or ()), *self.beside]:
            if name not in table:
                raise InputError(f"there is no column {name!r}{suggestion(name, present)}")
            if present.count(str(name)) > 1:
                raise InputError(f"several columns are called {name!r}")
        if (blank := table[self.by].isna()).any():
            raise InputError(f"row {table.index[blank][0]} has no {self.by}")
        columns = self.columns or [n for n in table if n not in (self.by, *self.beside)]
        if len(columns) != 1 and not self.columns:
            raise InputError(f"say which columns hold the data, among {', '.join(present[:40])}")
        groups = table.groupby(self.by, sort=False, observed=True)
        names, parts = zip(*groups, strict=True) if len(table) else ((), ())
        index = pd.Index(names, name=self.by, tupleize_cols=False)
        parts = tuple(part.reset_index(drop=True) if recount else part for part in parts)
        steady, changing = sorted_covariates(
            [part[self.covariates] for part in parts if self.covariates], index
        )
        sides = {"covariates": changing} if changing else {}
        if self.labels:
            sides["labels"] = [part[self.labels[0]] for part in parts]
        return InMemory(index, [part[columns] for part in parts], [1] * len(parts), steady, sides)


@dataclass(frozen=True, eq=False)
class _File:
    """One Parquet file, which holds whole individuals."""

    fragment: Any
    keys: list[Any]  # the fields that its folders' names give
    layout: Layout

    def read(self) -> InMemory:
        layout = self.layout
        wanted = layout.columns and [layout.by, *layout.columns, *layout.covariates]
        try:
            schema = self.fragment.physical_schema  # another file's would cast or blank its columns
            for key in self.keys:
                schema = schema if key.name in schema.names else schema.append(key)
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            wanted = wanted and [name for name in [*wanted, *index] if name in schema.names]
            table = self.fragment.to_table(schema, wanted, use_threads=False).to_pandas()
            dated = table.index.dtype.kind == "M"
            found = layout.split(table if dated else table.reset_index(drop=True), not dated)
        except (ValueError, OSError) as error:
            raise InputError(f"{self.fragment.path}: {error}") from None
        if found.sides:
            raise InputError(f"{self.fragment.path}: a covariate changes within an individual")
        return found

    def survey(self) -> tuple[pd.Index, list[int], Any]:
        found = self.read()
        sizes = [int(each.notna().any(axis=1).sum()) for each in found.sequences]
        return found.names, sizes, found.covariates


@dataclass(eq=False)
class _Batch(Sequence[Observations]):
    """A file's individuals, which are read where they are first needed."""

    file: _File
    model: PMCModel

    def __reduce__(self) -> Any:
        return _Batch, (self.file, self.model)

    @cached_property
    def datasets(self) -> list[Dataset]:
        sequences = self.file.read().sequences
        try:
            return [Dataset.of(each, self.model) for each in sequences]
        except InputError as error:
            raise InputError(f"{self.file.fragment.path}: {error}") from None

    def __getitem__(self, number: Any) -> Any:
        return self.datasets[number].observations

    def __len__(self) -> int:
        return len(self.datasets)


class InParquet:
    """A folder of Parquet files, with or without `name=value` subfolders."""

    is_list = False

    def __init__(self, folder: Path, layout: Layout, n_jobs: int | None) -> None:
        from pyarrow import dataset
        from pyarrow.dataset import get_partition_keys as keys_of

        try:
            whole = dataset.dataset(folder.resolve(), format="parquet", partitioning="hive")
        except (ValueError, OSError) as error:
            raise InputError(f"{folder} is not a folder of Parquet files: {error}") from None
        fragments = sorted(whole.get_fragments(), key=lambda fragment: fragment.path)
        files = [
            _File(own, [*map(whole.schema.field, keys_of(own.partition_expression))], layout)
            for own in fragments
        ]
        surveys = parallel_map(_File.survey, files, n_jobs)
        self._files = [file for file, found in zip(files, surveys, strict=True) if found[1]]
        if not self._files:
            raise InputError(f"{folder} holds no rows in Parquet files")
        names, sizes, covariates = zip(*(found for found in surveys if found[1]), strict=True)
        self.names, self.n_obs = names[0].append([*names[1:]]), np.concatenate(sizes)
        self._counts = [len(each) for each in names]
        self.covariates = pd.concat(covariates) if layout.covariates else None
        if self.names.has_duplicates:
            name = self.names[self.names.duplicated()][0]
            raise InputError(f"{layout.by} {name} lies in several files; partition by {layout.by}")

    def identity(self) -> list[Any]:
        files = [Path(file.fragment.path) for file in self._files]
        return [[(file.name, file.stat().st_size) for file in files], self.n_obs]

    @cached_property
    def sample(self) -> InMemory:
        """Individuals from evenly spaced files."""
        count = int(np.ceil(len(self._files) * min(_POOLED_ROWS / self.n_obs.sum(), 1)))
        places = np.linspace(0, len(self._files) - 1, count).round().astype(int)
        parts = [self._files[n].read() for n in places]
        sequences = [each for part in parts for each in part.sequences]
        names = parts[0].names.append([part.names for part in parts[1:]])
        return InMemory(names, sequences, [1] * len(sequences))

    def attach(self, pooled: FitResult) -> tuple[list[Any], list[int]]:
        self._model = pooled.model
        return [_Batch(file, pooled.model) for file in self._files], self._counts

    def dataset(self, number: int) -> Dataset:
        ends = np.cumsum(self._counts)
        n = int(ends.searchsorted(number, side="right"))
        return _opened(self._files[n], self._model)[number - ends[n]]


@lru_cache(maxsize=1)
def _opened(file: _File, model: PMCModel) -> list[Dataset]:
    return _Batch(file, model).datasets


def _sequences_of(individual: Any) -> Iterator[Any]:
    several = isinstance(individual, list | tuple) and holds_sequences(individual, None)
    return iter(individual if several else [individual])


def source_of(
    data: Any, by: Any, columns: Any, covariates: Any, sides: dict[str, Any], *,
    seasonal: bool, n_jobs: int | None,
) -> Any:  # fmt: skip
    """`sides` are the "covariates" and "labels" that were given by row."""
    is_path = isinstance(data, str | os.PathLike)
    if not is_path and by is None:
        if columns is not None or not isinstance(data, Mapping | list | tuple):
            raise InputError("give a list or a dict of sequences; or a table, with by and columns")
        return _of_sequences(data, covariates, sides)
    if not (isinstance(by, str | int) and (is_path or isinstance(data, pd.DataFrame))):
        raise InputError("by names the one column of individuals in a table, and a table needs it")
    names = [[] if each is None else listed(each) for each in (columns, covariates)]
    if "covariates" in sides or not all(isinstance(name, str) for name in names[1]):
        raise InputError("with a table, covariates names some of its columns, by row or not")
    labels = sides.get("labels")
    if not (is_path or isinstance(labels, str | None)):  # one for each row, in the table's order
        rows = Observations(np.zeros(len(data)), [len(data)])
        given, *others = joined("labels", labels, rows, [data.index]).values()
        if not others:
            data = data.assign(**{(labels := "(labels)"): given})
    if not isinstance(labels, str | None):
        raise InputError("with a table, labels names one of its columns")
    layout = Layout(by, names[0] or None, names[1], [labels] if labels else [])
    if is_path and Path(data).is_dir():
        if labels:
            raise InputError("a folder of Parquet files takes no labels")
        return InParquet(Path(data), layout, n_jobs)
    if is_path:
        from latentia.io import read_series

        reading = {"by": by, "beside": layout.beside, "text": layout.labels, "words": True}
        data = read_series(data, layout.columns, **reading)
    # A row's number in the whole table says nothing of its place in a season.
    numbered = data.index.dtype.kind in "iu" and (is_path or data.index.name is None)
    return layout.split(data, recount=seasonal and numbered)


def _of_sequences(data: Any, covariates: Any, sides: dict[str, Any]) -> InMemory:
    named = isinstance(data, Mapping)
    parts = [list(_sequences_of(data[n])) for n in (data if named else range(len(data)))]
    if any(np.ndim(part[0]) == 0 for part in parts):
        raise InputError("each individual needs a sequence of values, not a single one")
    index = pd.Index([*data], tupleize_cols=False) if named else pd.RangeIndex(len(data))
    table = None if covariates is None else _by_individual(covariates, index, named)
    sequences, counts = [each for part in parts for each in part], [*map(len, parts)]
    if len({each.name for each in sequences if isinstance(each, pd.Series)}) > 1:
        # A wide table's columns bear the individuals' names, not the channel's.
        sequences = [s.rename(None) if isinstance(s, pd.Series) else s for s in sequences]
    for key, given in sides.items():
        if named and isinstance(given, Mapping) and given.keys() == data.keys():
            sides[key] = [
                each
                for name, count in zip(data, counts, strict=True)
                for each in (given[name] if count > 1 else [given[name]])
            ]
    return InMemory(index.rename("individual"), sequences, counts, table, sides, not named)


def _by_individual(covariates: Any, names: pd.Index, named: bool) -> pd.DataFrame:
    """Rows go by name if they bear the individuals' names, and else in order."""
    try:
        table = pd.DataFrame(covariates).rename(columns=str)
    except (ValueError, TypeError):
        raise InputError("covariates must be a table with a row for each individual") from None
    index, one_each = table.index, len(table) == len(names)
    numbered = index.name is None and index.equals(pd.RangeIndex(len(table)))
    matching = index.is_unique and names.isin(index).all()
    if named and matching and not numbered:
        return table.loc[names]
    if not one_each or (named and not numbered):
        raise InputError(
            f"covariates needs a row for each of the {len(names)} individuals, in order or "
            "indexed by their names; give those that change by row as row_covariates"
        )
    if matching and not index.equals(names) and (not named or hasattr(covariates, "iloc")):
        raise InputError(
            "the covariates could go by their order or by their index, which differ; give a "
            "dict of lists for the first, or a dict of individuals and a named index for the second"
        )
    return table
