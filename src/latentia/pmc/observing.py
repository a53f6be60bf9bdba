"""Data as a model reads them: categories as codes, with covariates, seasons and labels."""

import re
import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices
from latentia._validation import suggestion
from latentia.exceptions import InputError
from latentia.pmc.design import Covariate, Design
from latentia.pmc.model import PMCModel, checked_model
from latentia.pmc.observations import LARGEST, Observations, as_floats, holds_sequences


def name_of(value: Any) -> str | None:
    """A category's or a label's name, the same for 1 and 1.0; None if it is missing."""
    pandas = sys.modules.get("pandas")
    if value is None or value is np.ma.masked or (pandas and value is pandas.NA) or value != value:
        return None
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def names_in(values: Any) -> tuple[list[str], Indices]:
    """The distinct names in a column, and each row's index among them; −1 if missing or blank.

    A pandas Categorical keeps its order. Other names are sorted, as numbers if they all are.
    """
    import pandas as pd  # half a second to import, which users of plain arrays need not wait for

    column = pd.Series(values.tolist() if isinstance(values, np.ma.MaskedArray) else values)
    codes, found = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    given = [str(name_of(value)) for value in found]
    names = [name for name in dict.fromkeys(given) if name.strip()]
    if not isinstance(column.dtype, pd.CategoricalDtype):
        numbers = pd.to_numeric(pd.Series(names, dtype=object), errors="coerce")
        names = sorted(names) if numbers.isna().any() else [names[n] for n in numbers.argsort()]
    places = {name: n for n, name in enumerate(names)}
    return names, np.array([*(places.get(name, -1) for name in given), -1])[codes]


def typed(names: Sequence[str]) -> Array:
    """Names as the booleans or whole numbers that they spell, if they all do."""
    if {*names} <= {"False", "True"}:
        return np.array(names) == "True"
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names)
    return np.array(names).astype(np.int64 if whole else object)


def coded(values: Any, known: Sequence[str], what: str) -> Array:
    """Each value's index among the `known` names; NaN where it is missing."""
    names, codes = names_in(values)
    for n, name in enumerate(names):
        if name not in known:
            raise InputError(
                f"row {int(np.argmax(codes == n))} (counting from 0) of {what} holds {name!r}, "
                f"which is not among {', '.join(known[:12])}{suggestion(name, known)}"
            )
    return np.array([*map(list(known).index, names), np.nan])[codes]


def columns_of(piece: Any) -> dict[str, Any]:
    """A DataFrame's, a mapping's or an array's columns by name. An array's are x0, x1 and so on."""
    if hasattr(piece, "columns") or isinstance(piece, Mapping):
        if len(named := {str(name): own for name, own in piece.items()}) < len(piece.keys()):
            raise InputError("two columns have the same name")
        return named
    if getattr(piece, "name", None) is not None:
        return {str(piece.name): piece}
    if hasattr(piece, "iloc") or hasattr(piece, "categories"):
        return {"x0": piece}
    array = piece if isinstance(piece, np.ndarray) else np.array(piece, dtype=object)
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"expected a column or a table of them, not the shape {array.shape}")
    return {f"x{n}": column for n, column in enumerate(array.reshape(len(array), -1).T)}


def encoded(Y: Any, categories: Sequence[Sequence[str]]) -> Any:
    """Y with the names in each channel that has `categories` replaced by their codes."""
    if not any(categories) or isinstance(Y, Observations):
        return Y
    if holds_sequences(Y, len(categories)):
        return [encoded(piece, categories) for piece in Y]
    if len(columns := list(columns_of(Y).values())) != len(categories):
        raise InputError(f"expected {len(categories)} channel(s), not {len(columns)}")
    pairs = zip(columns, categories, strict=True)
    return np.transpose(
        [coded(c, names, "the data") if names else as_floats(c) for c, names in pairs]
    )


def _misaligned(index: Any, indexes: Sequence[Any]) -> bool:
    """Several sequences may each be numbered afresh, but may not hold its rows in another order."""
    if any(own is None for own in indexes):
        return False
    if index.equals(whole := indexes[0].append(list(indexes[1:]))):
        return False
    return len(indexes) == 1 or (index.nlevels == whole.nlevels and bool(index.isin(whole).all()))


def joined(what: str, values: Any, data: Observations, indexes: Sequence[Any]) -> dict[str, Any]:
    """The columns of per-row `values` given whole, or as a list with one item for each sequence."""
    import pandas as pd

    apart = data.many and isinstance(values, list | tuple) and len(values) == len(data.lengths)
    apart = apart and np.ndim(values[0]) + isinstance(values[0], Mapping) > 0
    pieces = [columns_of(piece) for piece in (values if apart else [values])]
    for n, (piece, length) in enumerate(
        zip(pieces, data.lengths if apart else [len(data)], strict=True)
    ):
        if piece.keys() != pieces[0].keys():
            raise InputError(f"the {what} of sequence {n} have other columns than the first's")
        for column in piece.values():
            if np.ndim(column) != 1 or len(column) != length:
                other = "forecast" if data.known == 0 else "data"
                raise InputError(
                    f"the {what} have {np.size(column)} rows, and the {other} {length}"
                )
            own = indexes[n : n + 1] if apart else indexes
            if isinstance(column, pd.Series) and _misaligned(column.index, own):
                raise InputError(f"the {what} have another index than the data; align them first")
    if len(pieces) == 1:
        return pieces[0]
    return {name: pd.concat([pd.Series(piece[name]) for piece in pieces]) for name in pieces[0]}


def covariate_values(each: Covariate, column: Any, data: Observations) -> Array:
    """Numbers or codes. A covariate may be missing only where the data are, and is then carried."""
    what = f"the covariate {each.name!r}"
    try:
        values = coded(column, each.levels, what) if each.levels else as_floats(column)
    except InputError as error:
        raise error if each.levels else InputError(f"{what}: {error}") from None
    holes = np.isnan(values)
    needed = ~data.missing | holes.all() | (np.arange(len(data)) >= data.known)
    if (unusable := (holes & needed) | (np.abs(values) > LARGEST)).any():
        raise InputError(
            f"{what} is missing or infinite in {data.locate(int(unusable.argmax()))}; "
            "fill it in, or mark the data there as missing too"
        )
    known = np.flatnonzero(~holes)
    return values[known[np.maximum(np.cumsum(~holes) - 1, 0)]]


def seconds_of(index: Any) -> Array | None:
    """A pandas index of times, as seconds on its own wall clock; one of numbers, as it is.

    Labels such as 20240131 and 1959Q2 are times.
    """
    if index is None or index.nlevels > 1 or index.hasnans:
        return None
    if hasattr(index, "to_timestamp"):
        index = index.to_timestamp()
    elif index.dtype.kind != "M" and not hasattr(index, "step"):  # a range holds row numbers
        from latentia._timescale import scale_of  # which imports pandas

        scale = scale_of(index)
        index = index if scale is None or scale.dates is None else scale.dates
    if index.dtype.kind not in "Miuf":
        return None
    if index.dtype.kind != "M":
        return index.to_numpy(dtype=float)
    return (index.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def first_time(index: Any) -> float | None:
    """In seconds, if the index holds dates."""
    seconds = seconds_of(index)
    if seconds is None or (index.dtype.kind in "iuf" and seconds[0] == index[0]):
        return None
    return float(seconds[0])


def is_numbered(index: Any) -> bool:
    return index is not None and index.dtype.kind in "iu"


def checked_start(start: Any) -> float:
    if not isinstance(start, Real) or not np.isfinite(float(start)):
        raise InputError(f"start must be the first row's number, not {start!r}")
    return float(start)


def clock_of(design: Design, data: Observations, indexes: Sequence[Any], start: Any) -> Array:
    """Each row's time in steps: from its stamp; or counted from `start`, or from its row number."""
    pieces = []
    for length, index in zip(data.lengths, indexes, strict=True):
        if start is None and design.origin is not None:
            seconds = seconds_of(index)
            # Row numbers are not the times that were fitted: they would hardly move the clock.
            if seconds is None or (
                length > 1 and abs(np.median(np.diff(seconds))) < design.seconds / 2
            ):
                raise InputError(
                    "this model's seasons follow the clock: give the data a time index (--time) "
                    "with the steps that were fitted, "
                    "or give start, the number of rows since the first that was fitted"
                )
            pieces.append(np.round((seconds - design.origin) / design.seconds))
        elif start is None and design.timetable and (first := first_time(index)) is not None:
            pieces.append(design.timetable.number(first) + np.arange(length))
        elif start is None and is_numbered(index):
            rises = np.diff(numbers := index.to_numpy(np.int64))
            followed = (
                length > 1 and rises.min() > 0 and np.median(rises) == 1 and not design.count_rows
            )
            pieces.append(numbers if followed else numbers[0] + np.arange(length))
        else:
            pieces.append(np.arange(length) + (0 if start is None else checked_start(start)))
    return np.concatenate(pieces).astype(float)


def indexes_of(Y: Any, data: Observations) -> list[Any]:
    """Each sequence's pandas index, or None."""
    pieces = Y if data.many and not isinstance(Y, Observations) else [Y] * len(data.lengths)
    return [piece.index if hasattr(piece, "iloc") else None for piece in pieces]


def design_matrix(design: Design, data: Observations, columns: Mapping[str, Any]) -> Array:
    if absent := [each.name for each in design.covariates if each.name not in columns]:
        raise InputError(f"the model needs the covariate {absent[0]!r}, on every row")
    values = {c.name: covariate_values(c, columns[c.name], data) for c in design.covariates}
    return design.matrix(values, data.clock)


def label_codes(names: Sequence[str], labels: Any, data: Observations, indexes: Any) -> Indices:
    column, *others = joined("labels", labels, data, indexes).values()
    if others:
        raise InputError("the labels must be one column")
    return np.nan_to_num(coded(column, names, "the labels"), nan=-1).astype(np.int64)


def observe(
    model: PMCModel,
    Y: Any,
    *,
    covariates: Any = None,
    labels: Any = None,
    start: float | None = None,
) -> Observations:
    """Y with its covariates and known states, to pass wherever a function takes Y.

    `covariates` and `labels` have a row for each of Y's. A label is a state's name, or missing.
    Seasons follow Y's time index or row numbers, unless `start` gives the first row's number.
    """
    design = checked_model(model).design
    data = Observations.of(encoded(Y, model.categories), model.d)
    if covariates is not None and not design.covariates:
        raise InputError("this model takes no covariates")
    if labels is None and covariates is None and (data.x is not None or not design.names):
        return data
    data, indexes = data.with_values(data.y), indexes_of(Y, data)
    if labels is not None:
        data.labels = label_codes(model.state_names, labels, data, indexes)
    if design.names and (covariates is not None or data.x is None):
        columns = {} if covariates is None else joined("covariates", covariates, data, indexes)
        data.clock = clock_of(design, data, indexes, start)
        data.x = design_matrix(design, data, columns)
    return data


def extended(model: PMCModel, past: Observations, h: int, covariates: Any) -> Observations:
    """The data with h unknown rows after them."""
    future = Observations(np.full((h, *past.y.shape[1:]), np.nan), [h])
    rows = np.minimum(np.arange(len(past) + h), len(past) - 1)
    lengths = [*past.lengths[:-1], past.lengths[-1] + h]
    data = past.taken(rows, lengths, np.concatenate([past.y, future.y]))
    data.known, data.opening, future.known = len(past), past.opening, 0
    if (covariates is None) == bool(model.design.covariates):
        wanted = [each.name for each in model.design.covariates]
        raise InputError(f"a forecast needs the covariates of its {h} rows: {wanted or 'none'}")
    if data.labels is not None:
        data.labels[-h:] = -1
    if data.x is not None:
        future.clock = data.clock[-h:] = past.clock[-1] + np.arange(1, h + 1)
        columns = {} if covariates is None else joined("covariates", covariates, future, [None])
        data.x[-h:] = design_matrix(model.design, future, columns)
    return data
