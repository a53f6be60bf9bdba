"""The parts of a report: paragraphs, notes, tables and views."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex

from latentia.plots.catalogue import views
from latentia.plots.style import state_colours
from latentia.population.summary import between
from latentia.regimes.summary import number

Sections = dict[str, list[Any]]


@dataclass
class Table:
    """Columns of text by heading. With `states`, each row has its state's colour."""

    caption: str
    columns: Mapping[str, Sequence[str]]
    left: Sequence[str] = ()  # the columns of words, besides the first
    states: bool = False
    folded: bool = False

    @property
    def rows(self) -> list[tuple[str, list[str]]]:
        rows = list(map(list, zip(*self.columns.values(), strict=True)))
        colours = [to_hex(c) for c in state_colours(len(rows))] if self.states else [""] * len(rows)
        return list(zip(colours, rows, strict=True))


@dataclass
class Note:
    """Something that the reader should not miss."""

    note: str
    good: bool | None = None  # the outcome, if it is of a test


@dataclass
class Contents:
    """`found` is quick to make, and is all that a notebook shows."""

    title: str
    facts: dict[str, str]
    found: list[Any]
    function: str
    arguments: list[str]
    options: dict[str, Any]
    later: Any = field(repr=False)  # makes the other sections, given the `check` option

    def sections(self, check: Any) -> Sections:
        return {"What was found": self.found, **self.later(check)}

    @property
    def call(self) -> str:
        given = [*self.arguments, *(f"{key}={value!r}" for key, value in self.options.items())]
        unrecorded = self.function == "fit_subjects" and "columns" not in self.options
        given += ["**other_options"] * unrecorded
        return f"latentia.{self.function}({', '.join(given)})"


def views_named(names: str, *result: Any, **objects: Any) -> list[Any]:
    found = {view.name: view for view in views(*result, **objects)}
    return [found[name] for name in names.split() if name in found]


def prose(summary: str) -> list[str]:
    """The paragraphs of a text summary after its headline, less its tables and lists."""
    return [
        part for part in summary.split("\n\n")[1:] if "\n  " not in part and part[0] not in " -"
    ]


def intervals(table: pd.DataFrame, value: str = "estimate", who: str = "") -> dict[str, list[str]]:
    """The index, the values and their intervals, to the digits that those justify.

    `who` names the members of a group, whose range the table also has.
    """
    widths, sizes = (2.5 * (table["upper"] - table["lower"])).fillna(0), table[value].abs()
    scales = [
        min(w, max(size, w / 10)) or size or 1.0 for w, size in zip(widths, sizes, strict=True)
    ]
    columns = {
        str(name): [*map(str, table.index.get_level_values(name))] for name in table.index.names
    }
    columns[value] = [*map(number, table[value], scales)]
    columns["95 % interval"] = [*map(between, table["lower"], table["upper"], scales)]
    if who:
        ends = zip(table[f"{who}_lower"], table[f"{who}_upper"], scales, strict=True)
        columns[f"95 % of {who}"] = [
            "shared"
            if low == high
            else "no spread seen"
            if high - low < scale / 50
            else between(low, high, scale)
            for low, high, scale in ends
        ]
    return columns


def formatted(table: pd.DataFrame, **formats: tuple[str, str]) -> dict[str, list[str]]:
    """Columns under their (heading, format)."""
    return {
        heading: [format(value, spec) for value in table[name]]
        for name, (heading, spec) in formats.items()
    }


def moments(means: Any, sds: Any) -> list[str]:
    scale = max(np.nanmedian(np.nan_to_num(sds)), np.ptp(np.nan_to_num(means)) / 100) or 1.0
    return [f"{number(m, scale)} ± {number(s, scale)}" for m, s in zip(means, sds, strict=True)]


class Variable(str):
    """Stands in a call for data that a report does not hold."""

    def __repr__(self) -> str:
        return str(self)
