"""The model under edit: the tables of its file, which need not be valid yet."""

import copy
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from latentia.exceptions import LatentiaError
from latentia.pmc import PMCModel, Variant
from latentia.pmc.toml_file import read_toml

_NEW_SHARE = 0.05  # of the moves, that go to a state that is added


def blank() -> dict[str, Any]:
    laws = [{"i": i, "dist": "norm", "params": {"loc": 2.0 * i, "scale": 1.0}} for i in range(2)]
    return {
        "model": {"name": "new model", "variant": "HMC-IN", "K": 2},
        "prior": {"A": [[0.95, 0.05], [0.05, 0.95]]},
        "margins": laws,
        "ice": {"fit_margins": True},
    }


class Draft:
    """`unsaved` says that there are edits in no file, and `origin` which file they started from."""

    def __init__(self) -> None:
        self.raw: dict[str, Any] = {}
        self.unsaved, self._comments = False, ""
        self.origin: Path | None = None
        self._history: list[dict[str, Any]] = []

    def _step(self, **state: Any) -> None:
        if self.raw:
            self._history.append({k: v for k, v in vars(self).items() if k != "_history"})
        vars(self).update(state)

    def start(self, raw: dict[str, Any], comments: str = "", origin: Path | None = None) -> None:
        self._step(raw=raw, unsaved=False, _comments=comments, origin=origin)

    def open(self, path: Path) -> None:
        self.start(PMCModel(path).raw, read_toml(path)[1], path)

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def undo(self) -> None:
        vars(self).update(self._history.pop())

    def save(self, path: Path) -> None:
        self.model().replace(_text=self._comments).save(path)
        if self.unsaved:
            self._history = [state | {"unsaved": True} for state in self._history]
        self.unsaved = False

    def tables(self) -> dict[str, Any]:
        """A copy without a fit's summary, which would not hold for another model or other data."""
        raw = copy.deepcopy(self.raw)
        kept = {k: v for k, v in raw.pop("fit", {}).items() if k in ("columns", "reading")}
        return raw | ({"fit": kept} if kept else {})

    def model(self) -> PMCModel:
        return PMCModel.from_dict(self.raw)

    def remarks(self) -> tuple[str, list[str]]:
        """Why the model cannot be used, if so; and the library's warnings about it."""
        warnings: list[str] = []

        def note(record: logging.LogRecord) -> bool:
            warnings.append(record.getMessage())
            return False

        (logger := logging.getLogger("latentia")).addFilter(note)
        try:
            self.model()
        except LatentiaError as error:
            return str(error).removeprefix("model: "), warnings
        finally:
            logger.removeFilter(note)
        return "", warnings

    @contextmanager
    def editing(self, checked: bool = True) -> Iterator[dict[str, Any]]:
        """Yield tables to change. If `checked`, a change that gives no valid model is refused."""
        yield (raw := self.tables())
        if checked:
            PMCModel.from_dict(raw)
        if raw != self.tables():
            self._step(raw=raw, unsaved=True)

    def replace(self, tables: dict[str, Any]) -> None:
        with self.editing() as raw:
            raw.clear()
            raw.update(tables)

    @property
    def prior_key(self) -> str:
        return "A" if Variant(self.raw["model"]["variant"]).has_markov_prior else "p"

    def normalise(self, symmetric: bool = False) -> None:
        with self.editing(checked=False) as raw:
            matrix = np.nan_to_num(np.array(raw["prior"][key := self.prior_key], dtype=float))
            matrix = matrix + matrix.T if symmetric else matrix
            totals = matrix.sum(axis=1 if key == "A" else None, keepdims=True)
            raw["prior"][key] = (matrix / np.where(totals > 0, totals, 1)).tolist()

    def resize(self, k: int) -> None:
        """Drop the last states, or add copies of the last one, each a scale further on."""
        model = self.model()
        order = np.minimum(np.arange(k), model.K - 1)
        matrix, new = model.prior.matrix[np.ix_(order, order)], np.arange(k) >= model.K
        crossing = (new | new[:, None]) & ~np.eye(k, dtype=bool)
        matrix = np.where(crossing, _NEW_SHARE * matrix.diagonal().mean(), matrix)
        matrix += 1e-3 * (np.diag(matrix.sum(axis=1) == 0) + np.diag(new))
        matrix /= matrix.sum(axis=1 if self.prior_key == "A" else None, keepdims=True)
        names = [*model.names, *map(str, range(model.K, k))][:k] if model.names else []
        resized = model.reordered(order.tolist(), type(model.prior)(matrix))
        raw = resized.replace(names=tuple(names)).raw | {"fit": self.tables().get("fit", {})}
        for block in raw["margins"]:
            if (steps := block["i"] - model.K + 1) > 0 and "loc" in block["params"]:
                block["params"]["loc"] += steps * block["params"].get("scale", 1)
        raw["margins"].sort(key=lambda block: (block["i"], block.get("j", 0)))
        self.replace(raw)

    def convert(self, variant: Variant, pair_margins: bool) -> None:
        """The nearest model of another variant, or with another structure of margins."""
        model = self.model()
        pairs = [{"i": i, "j": j} for i in range(model.K) for j in range(model.K)]
        laws = {(b["i"], b.get("j", b["i"])): b for b in model.margin_blocks()}
        with self.editing() as raw:
            raw["model"]["variant"] = variant.value
            raw["model"].pop("margin_structure", None)
            if variant.has_markov_prior != model.variant.has_markov_prior:
                key, matrix = ("A", model.transition_A)
                if not variant.has_markov_prior:
                    key, matrix = "p", model.prior_p
                raw["prior"] = {key: matrix.tolist()}
            if pair_margins and variant.allows_pair_margins:
                raw["margins"] = [
                    copy.deepcopy(laws.get((at["i"], at["j"]), laws[at["i"], at["i"]])) | at
                    for at in pairs
                ]
            else:
                raw["margins"] = [
                    {key: value for key, value in laws[i, i].items() if key != "j"}
                    for i in range(model.K)
                ]
            copulas = raw.pop("copulas", None) or [
                at | {"name": "Prod", "tau": 0.0} for at in pairs
            ]
            if variant.uses_copula:
                raw["copulas"] = copulas
