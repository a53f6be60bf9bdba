"""Checking options and files against a schema, with errors that name the key."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from latentia.exceptions import InputError

Schema = TypeVar("Schema", bound=BaseModel)


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A hint at the known word that was probably meant, or nothing."""
    by_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(str(word).lower(), by_case, n=1, cutoff=cutoff)
    return f" (did you mean {by_case[close[0]]!r}?)" if close else ""


def validated(schema: type[Schema], values: Mapping[str, Any], what: str) -> Schema:
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])[1:]
        if first["type"] == "extra_forbidden":
            problem = f"unknown key {place!r}{suggestion(place, schema.model_fields)}"
        elif first["type"] == "missing":
            problem = f"{place} is missing"
        elif first["type"] == "value_error":
            problem = f"{place}{': ' * bool(place)}{first['ctx']['error']}"
        else:
            problem = f"{place}: {first['msg'].lower()[0]}{first['msg'][1:]}"
            problem += f", not {first['input']!r:.60}"
        raise InputError(f"{what}: {problem}") from None


def whole_number(name: str, value: Any, low: int, high: float = float("inf")) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        limits = f"of at least {low}" if high == float("inf") else f"from {low} to {high:,.0f}"
        raise InputError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)


def numbers(name: str, values: Any) -> NDArray[Any]:
    """A float array, with NaN for masked entries."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        if isinstance(values, np.ma.MaskedArray):
            return np.ma.filled(values.astype(float), np.nan)
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers: {error}") from None


def listed(value: Any) -> list[Any]:
    """The items of an option that takes one value or several."""
    return list(value) if np.iterable(value) and not isinstance(value, str | Mapping) else [value]


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"a seed must be a whole number from 0 up, not {seed!r}") from None


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value
