"""What the user knows beforehand: the states' names, fixed parameters and forbidden transitions."""

import itertools
import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from latentia._numerics import Mask
from latentia._validation import listed, suggestion
from latentia.copulas.families.gauss import CopulaGaussian
from latentia.exceptions import InputError
from latentia.margins import Count
from latentia.margins.layers import relayered
from latentia.pmc.model import PMCModel
from latentia.pmc.observations import Observations
from latentia.pmc.observing import name_of
from latentia.pmc.prior import Transitions

_NAME = re.compile(r"(?:(transition|copula|margin)\[(.+)\]\.?)?(\w*)")


def _reach(allowed: Mask) -> Mask:
    return np.linalg.matrix_power(allowed | np.eye(len(allowed), dtype=bool), len(allowed))


class Constraints:
    """Names are those of `standard_errors`; a bare one, such as `scale`, is every state's."""

    def __init__(self, k: int, names: Sequence[str], fixed: Any, forbidden: Any) -> None:
        self.k, self.names = k, tuple(names)
        self.transitions = np.full((k, k), np.nan)
        self.margins: list[dict[str, float]] = [{} for _ in range(k)]
        self.taus: dict[int, float] = {}
        if not isinstance(fixed, Mapping):
            raise InputError(f"fixed must map parameters' names to values, not {fixed!r}")
        for name, value in fixed.items():
            self._fix(str(name), value)
        for pair in listed(forbidden):
            self.transitions[self._pair(pair, "forbidden")] = 0
        known, open_ = np.nansum(self.transitions, axis=1), np.isnan(self.transitions).any(axis=1)
        if (wrong := (known > 1 + 1e-9) | (~open_ & (known < 1 - 1e-9))).any():
            raise InputError(f"the transitions from state {wrong.argmax()} cannot sum to 1")

    def __bool__(self) -> bool:
        return bool(any(self.margins) or self.taus or not np.isnan(self.transitions).all())

    def _state(self, state: Any, where: str) -> int:
        name = str(name_of(state)).strip()
        numbers = list(map(str, range(self.k)))
        # Beside labels such as 1 and 2, a state's number would be ambiguous.
        clash = any(own in numbers and own != str(n) for n, own in enumerate(self.names))
        for known in (self.names, () if clash else numbers):
            if name in known:
                return known.index(name)
        states = self.names or f"0 to {self.k - 1}"
        raise InputError(
            f"{where}: {name!r} is not among the states {states}{suggestion(name, self.names)}"
        )

    def _pair(self, pair: Any, where: str) -> tuple[int, int]:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"{where} takes pairs of states, not {pair!r}")
        return self._state(pair[0], where), self._state(pair[1], where)

    def _fix(self, name: str, value: Any) -> None:
        if not isinstance(value, Real) or not np.isfinite(float(value)):
            raise InputError(f"{name} must be fixed at a number, not {value!r}")
        part, states, key = match.groups() if (match := _NAME.fullmatch(name)) else [""] * 3
        if part == "transition" and not key and 0 <= float(value) <= 1:
            self.transitions[self._pair(states.split(","), name)] = value
        elif part == "copula" and key == "tau":
            i, j = self._pair(states.split(","), name)
            self.taus[i * self.k + j] = float(value)
        elif part in ("margin", None) and key:
            for i in [self._state(states, name)] if part else range(self.k):
                self.margins[i][key] = float(value)
        else:
            raise InputError(
                f"cannot fix {name} at {value}; the forms are transition[0,1], margin[0].loc, "
                "copula[0,0].tau, or a margin's parameter alone"
            )

    def require_consistent(self, data: Observations) -> None:
        """Refuse labels that only a forbidden transition could join."""
        if data.labels is None:
            return
        rows, allowed = np.flatnonzero(data.labels >= 0), self.transitions != 0
        moves = data.labels[rows[:-1]], data.labels[rows[1:]]
        possible = np.where(np.diff(rows) == 1, allowed[moves], _reach(allowed)[moves])
        within = np.diff(np.searchsorted(data.first_rows, rows, "right")) == 0
        for n in np.flatnonzero(within & ~possible):
            raise InputError(
                f"the labels go from {self.names[moves[0][n]]!r} to {self.names[moves[1][n]]!r} "
                f"in {data.locate(int(rows[n + 1]))}, which is forbidden"
            )

    def suit(self, family: Any, automatic: bool) -> bool:
        """Whether a family has the parameters that are fixed."""
        keys = {*getattr(family, "keys", ())} or {*getattr(family, "shapes", ()), "loc", "scale"}
        anchored = automatic and family.support[0] == 0
        return all(own.keys() <= keys - ({"loc"} if anchored else set()) for own in self.margins)

    def _prior(self, matrix: np.ndarray) -> Transitions:
        given, free = np.nan_to_num(self.transitions), np.isnan(self.transitions)
        shares = (matrix + 1e-12) * free
        matrix = given + shares / (shares.sum(axis=1, keepdims=True) + 1e-300) * (
            1 - given.sum(axis=1, keepdims=True)
        )
        # Where some state is left for good, the stationary law would forbid starting in it.
        initial = None if _reach(matrix > 0).all() else np.full(self.k, 1 / self.k)
        return Transitions(matrix, initial, given > 0 if given.any() else False)

    def imposed(self, model: PMCModel) -> PMCModel:
        if not self:
            return model
        margins, copulas = list(model.margins), list(model.copulas)
        for i, own in enumerate(self.margins):
            if own:
                core = margins[i].core.from_params(margins[i].params | own)
                held = [key for key in own if not isinstance(core, Count) or key in core.axes]
                margins[i] = relayered(margins[i], core=core, held=held)
        for pair, tau in self.taus.items():
            copulas[pair] = CopulaGaussian(tau)
        prior = (
            model.prior if np.isnan(self.transitions).all() else self._prior(model.prior.transition)
        )
        return model.replace(
            prior=prior,
            margins=tuple(margins),
            copulas=tuple(copulas),
            held_pairs=frozenset(self.taus),
        )

    def orders(self) -> list[tuple[int, ...]]:
        """Numberings of a guess's states to choose among, since the constraints tell them apart."""
        if self.k <= 4:
            return list(itertools.permutations(range(self.k)))
        return [tuple(range(self.k)), tuple(range(self.k))[::-1]]
