"""A fit in progress, as a model file that also says whose it is."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from latentia import regimes
from latentia._files import PathLike
from latentia.disk.series import Series
from latentia.exceptions import InputError
from latentia.pmc.model import PMCModel
from latentia.regimes.record import Record


def _spelled(value: Any) -> str:
    """The same text for equal options, whatever their containers."""
    if isinstance(value, Mapping):
        return json.dumps(sorted((_spelled(key), _spelled(own)) for key, own in value.items()))
    if isinstance(value, list | tuple | range | set | np.ndarray):
        parts = list(map(_spelled, value))
        return parts[0] if len(parts) == 1 else json.dumps(parts)
    return str(value).lower().removesuffix(".0")


class Checkpoint:
    def __init__(self, path: PathLike, series: Series, options: Mapping[str, Any]) -> None:
        self.path = Path(path)
        self._owner = {"data": series.survey.digest} | {k: _spelled(v) for k, v in options.items()}

    def load(self) -> tuple[PMCModel, Record] | None:
        if not self.path.exists():
            return None
        advice = "name another file, or delete it to start afresh"
        if not (owner := PMCModel(self.path).table("checkpoint")):
            raise InputError(f"{self.path} is a model file but no checkpoint; {advice}")
        if key := next((k for k, own in self._owner.items() if owner.get(k) != own), None):
            whose = "other data" if key == "data" else f"a fit with another value of {key}"
            raise InputError(f"the checkpoint {self.path} belongs to {whose}; {advice}")
        found = regimes.load(self.path)
        raw = {name: table for name, table in found.model.raw.items() if name != "checkpoint"}
        return PMCModel.from_dict(raw), found.record

    def save(self, model: PMCModel, record: Record) -> None:
        model = model.with_table("fit", record.model_dump())
        model.with_table("checkpoint", self._owner).save(self.path)
