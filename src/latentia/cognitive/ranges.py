"""The range of a parameter, and the map onto it from the real line."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from latentia.exceptions import InputError


@dataclass(frozen=True)
class Range:
    """A logistic map between two bounds, an exponential one from a single bound, or none."""

    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def of(cls, name: str, bounds: Any) -> "Range":
        """From a pair `(low, high)`, in which None stands for no bound."""
        if isinstance(bounds, Range):
            return bounds
        try:
            low, high = bounds
            found = cls(
                -np.inf if low is None else float(low), np.inf if high is None else float(high)
            )
        except (TypeError, ValueError):
            found = cls(0, 0)
        if not found.low < found.high:
            raise InputError(f"the range of {name} must be a pair (low, high), not {bounds!r}")
        return found

    def __call__(self, x: Any) -> Any:
        if self.high == np.inf:
            return np.positive(x) if self.low == -np.inf else self.low + np.exp(x)
        if self.low == -np.inf:
            return self.high - np.exp(np.negative(x))
        return self.low + (self.high - self.low) * special.expit(x)

    def slope(self, x: Any) -> Any:
        if self.high == np.inf:
            return np.ones_like(x) if self.low == -np.inf else np.exp(x)
        if self.low == -np.inf:
            return np.exp(np.negative(x))
        return (self.high - self.low) * special.expit(x) * special.expit(np.negative(x))

    def inverse(self, value: Any) -> Any:
        if self.high == np.inf:
            return value if self.low == -np.inf else np.log(value - self.low)
        if self.low == -np.inf:
            return -np.log(self.high - value)
        return special.logit((value - self.low) / (self.high - self.low))

    def check(self, name: str, values: Any) -> None:
        if (values := np.ravel(values)).dtype.kind not in "fiub":
            raise InputError(f"{name} must be a number, not {values[:1].tolist()[0]!r}")
        inside = np.isfinite(values) & (self.low <= values) & (values <= self.high)
        if not inside.all():
            raise InputError(f"{name} must lie in {self}, not at {values[~inside][0]:g}")

    def __str__(self) -> str:
        return f"({self.low:g}, {self.high:g})"


FREE, POSITIVE, UNIT, TO_20 = Range(), Range(0, np.inf), Range(0, 1), Range(0, 20)
