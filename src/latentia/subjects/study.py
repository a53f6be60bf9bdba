"""A table of trials, and how a model's columns are found in it."""

import unicodedata
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from latentia._numerics import Array, Indices
from latentia._validation import listed, suggestion
from latentia.cognitive.columns import encode
from latentia.cognitive.model import Model, Trials
from latentia.exceptions import InputError

_MOST_LEVELS = 20


def shown(label: Any) -> str:
    return f"{label:g}" if isinstance(label, float) else str(label)


def _check_spellings(name: Any, labels: pd.Index) -> None:
    """Two spellings of one label would quietly split a subject, a block or a group."""
    seen: dict[str, str] = {}
    for label in labels if labels.inferred_type in ("string", "categorical") else ():
        key = unicodedata.normalize("NFKC", str(label)).casefold().strip().rstrip(".")
        if seen.setdefault(key, label) != label:
            raise InputError(
                f"{name} has both {seen[key]!r} and {label!r}; spell them alike, or rename one"
            )


class Study:
    """The table with its subjects, in order of appearance. `order` sorts each one's trials."""

    def __init__(self, table: pd.DataFrame, subject: str, order: Any) -> None:
        self.table, self._positions = table, np.arange(len(table))
        who = self.column(subject, "subject")
        if who.isna().any():
            raise InputError(f"row {who.index[who.isna()][0]} has no {subject}")
        self.subject, labels = pd.factorize(who)
        _check_spellings(subject, labels)
        self.names = pd.Index(labels, name=who.name)
        if len(labels) < 2:
            raise InputError(f"a group needs two or more subjects; {subject!r} has {len(labels)}")
        if keys := [self._ranks(name) for name in listed(() if order is None else order)]:
            self._positions = np.lexsort(keys[::-1])

    def find(self, name: Any) -> list[Any]:
        """The columns of that name, regardless of case if none is exact."""
        alike = [n for n in self.table if str(n).strip().casefold() == str(name).strip().casefold()]
        return [n for n in alike if n == name] or alike

    def column(self, name: Any, role: str) -> pd.Series:
        if len(found := self.find(name)) > 1:
            raise InputError(f"several columns are called {name!r}")
        if not found:
            names = [str(n) for n in self.table]
            raise InputError(
                f"there is no column {name!r}{suggestion(name, names)}; say which holds {role},"
                f" among {', '.join(names[:40])}"
            )
        return self.table[found[0]]

    def place(self, row: int) -> str:
        index = self.table.index
        where = f"data row {row + 1}" if index.name == "row" else f"row {index[row]}"
        return f"{where} (subject {shown(self.names[self.subject[row]])})"

    def _levels(self, name: Any, role: str, needed: Any = True) -> tuple[Indices, pd.Index]:
        values = self.column(name, role)
        if isinstance(values.dtype, pd.StringDtype):
            values = values.str.normalize("NFC")
        codes, levels = pd.factorize(values, sort=True)
        _check_spellings(name, levels)
        if (empty := (codes < 0) & needed).any():
            raise InputError(f"{self.place(int(empty.argmax()))}: {name} is empty")
        return codes, levels

    def _ranks(self, name: Any) -> Indices:
        """Each row's place by one column. The alphabet would put trial 10 before trial 2."""
        codes, levels = self._levels(name, "order")
        values = pd.Index(levels.tolist())
        if getattr(levels, "ordered", False) or not isinstance(values[0], str):
            return codes
        for read in (
            pd.to_numeric(values, errors="coerce"),
            pd.to_datetime(values, errors="coerce", format="ISO8601", utc=True),
        ):
            if read.notna().all():
                return pd.factorize(read, sort=True)[0][codes]
        raise InputError(
            f"{name} cannot order the trials, since it holds text such as {values[-1]!r};"
            " use numbers, ISO dates or an ordered categorical"
        )

    def conditions(self, name: str, rows: Indices) -> tuple[Indices, list[str]]:
        """The level of a column on each of the `rows`, and a label for each level that occurs."""
        codes, levels = self._levels(name, "the condition", np.isin(range(len(self.table)), rows))
        used, codes = np.unique(codes[rows], return_inverse=True)
        if not 2 <= len(used) <= _MOST_LEVELS:
            raise InputError(
                f"a condition needs 2 to {_MOST_LEVELS} levels; {name} has {len(used)}"
            )
        return codes, [f"{name}={shown(level)}" for level in levels[used]]

    def covariate(self, name: str) -> dict[str, Array]:
        """Each subject's value; for labels, an indicator of each level but the first."""
        by_subject = self.column(name, "the covariate").groupby(self.subject)
        if (wrong := by_subject.nunique().to_numpy() != 1).any():
            who = shown(self.names[wrong.argmax()])
            raise InputError(f"the covariate {name} must have one value for subject {who}")
        values = by_subject.first()
        if values.nunique() < 2:
            raise InputError(f"the covariate {name} is the same for all subjects")
        if pd.api.types.is_numeric_dtype(values):
            if not np.isfinite(numbers := values.to_numpy(float)).all():
                raise InputError(f"the covariate {name} has an infinite value")
            return {name: numbers}
        numeric = pd.to_numeric(values.astype(object), errors="coerce").notna()
        if not isinstance(values.dtype, pd.CategoricalDtype) and 0.5 < numeric.mean() < 1:
            raise InputError(
                f"the covariate {name} mixes numbers with {values[~numeric].iloc[0]!r}"
            )
        codes, levels = pd.factorize(values, sort=True)
        _check_spellings(name, levels)
        return {f"{name}={shown(level)}": 1.0 * (codes == n) for n, level in enumerate(levels) if n}

    def _values(self, role: str, source: Any, shape: tuple[int, ...]) -> Array:
        """A role's values, from columns and from numbers that hold on every trial."""
        sources = np.ravel(np.array(source, dtype=object))
        if len(sources) != np.prod(shape):
            raise InputError(
                f"{role} takes {np.prod(shape, dtype=int)} column(s), not {len(sources)}"
            )
        parts = [
            np.full(len(self.table), float(part))
            if isinstance(part, Real)
            else self.column(part, role).to_numpy()
            for part in sources
        ]
        return np.column_stack(parts).reshape(len(self.table), *shape)

    def trials(
        self,
        model: Model,
        columns: Mapping[str, Any],
        codes: Mapping[str, Any],
        missed: Sequence[Any],
    ) -> Trials:
        values = {
            role: self._values(role, columns.get(role, role), column.shape)
            for role, column in model.columns.items()
            if role in columns or column.default is None or (role[0] != "_" and self.find(role))
        }
        codes = {role: listed(codes[role]) for role in values if role in codes}
        for role, labels in codes.items():
            if any(isinstance(label, Mapping) for label in labels):
                raise InputError(f"the codes of {role} are a list, in the order of its options")
            if not len(labels) == len(set(labels)) == model.columns[role].n_codes:
                count = model.columns[role].n_codes or "no"
                raise InputError(f"{role} takes {count} different codes, not {labels}")
        records, answered = encode(model.columns, values, self.place, codes, missed)
        if answered.mean() < 0.5:
            raise InputError(
                f"only {answered.sum()} of {len(answered)} rows have a response. Check the codes of"
                f" {' and '.join(model.responses)}, or leave out the rows that are not trials"
            )
        if len(np.unique(self.subject[answered])) < 2:
            raise InputError("a group needs two or more subjects; only one has any responses")
        measured = [role for role in model.responses if not model.columns[role].n_codes]
        if len(measured) == len(model.responses) == 1:
            responses = records[measured[0]][answered]
            if responses.min() == responses.max():
                raise InputError(
                    f"every value of {measured[0]} is {responses.min():g}: there is nothing to fit"
                )
        block: Any = np.zeros(len(answered), int)
        if sources := listed(columns.get("block", self.find("block") and "block")):
            parts = [self._levels(name, "block", answered)[0] for name in sources]
            block = np.ravel_multi_index(np.add(parts, 1), np.max(parts, axis=1) + 2)
        return model.trials(
            records, answered, self.subject, block, self.names, self.place, self._positions
        )
