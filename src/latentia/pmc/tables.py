"""Results about values as pandas tables. pandas is imported only when one is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia._numerics import Array, Indices, Mask


@dataclass(frozen=True)
class Labels:
    """What the front door knows of the rows and channels: a pandas index, and names."""

    index: Any = None
    columns: Sequence[str] | None = None
    states: Sequence[str] = ()

    def at(self, rows: Indices, name: str = "row", first: int = 0) -> Any:
        import pandas as pd

        return pd.Index(rows + first, name=name) if self.index is None else self.index[rows]


def frame(columns: dict[str, Any], index: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(columns, index=index)


def law_frame(laws: Any, index: Any, cells: Mask, state_probs: Array | None = None) -> Any:
    """A line for each of the `cells`; with several channels, a column says which it is in."""
    rows, channels = np.nonzero(cells.reshape(len(cells), -1 if len(cells) else 1))
    columns: dict[str, Any] = {}
    if cells.ndim > 1:
        names = laws.labels.columns or [f"y{n}" for n in range(cells.shape[1])]
        columns["column"] = np.array(names, dtype=object)[channels]
    columns |= {"mean": laws.mean[cells], "sd": laws.sd[cells]}
    for n, level in enumerate(laws.quantiles):
        columns[f"q{100 * level:g}"] = laws.quantile_values[:, n][cells]
    for channel, table in laws.category_probs.items():
        if names := laws.categories[channel]:
            own = np.flatnonzero(channels == channel)
            columns.setdefault("category", np.full(len(rows), None))[own] = np.array(names)[
                table[rows[own]].argmax(axis=1)
            ]
            columns.setdefault("probability", np.full(len(rows), np.nan))[own] = table[
                rows[own]
            ].max(axis=1)
            for key in columns.keys() - {"column", "category", "probability"}:
                columns[key][own] = np.nan
    for state, probs in enumerate(() if state_probs is None else state_probs.T):
        columns[f"prob_{laws.labels.states[state] if laws.labels.states else state}"] = probs[rows]
    return frame(columns, index[rows])
