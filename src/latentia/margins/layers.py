"""A wrapped law taken apart, so that one layer can be changed and the rest kept."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from latentia.exceptions import InputError
from latentia.margins.base import Margin
from latentia.margins.joined import Joined
from latentia.margins.regression import Regressed
from latentia.margins.wrappers import Held, Inflated, Rounded
from latentia.params import Effects


@dataclass(frozen=True)
class Layers:
    core: Margin
    held: Sequence[str] = ()
    location: Effects = field(default_factory=Effects.zero)
    scale: Effects = field(default_factory=Effects.zero)
    resolution: float = 0.0
    offset: float = 0.0
    atoms: Sequence[tuple[float, float]] = ()  # values and their probabilities

    @classmethod
    def of(cls, law: Margin) -> Self:
        fields: dict[str, Any] = {}
        if held := law.layer(Held):
            fields["held"] = held.names
        if regressed := law.layer(Regressed):
            fields |= {"location": regressed.location, "scale": regressed.scale}
        if rounded := law.layer(Rounded):
            fields |= {"resolution": rounded.resolution, "offset": rounded.offset}
        if inflated := law.layer(Inflated):
            fields["atoms"] = list(
                zip(inflated.atoms.tolist(), inflated.shares.probs.tolist(), strict=False)
            )
        return cls(law.core, **fields)

    def law(self) -> Margin:
        law = core = self.core
        if self.held:
            law = Held(law, self.held)
        if self.location.columns or self.scale.columns:
            law = Regressed(law, self.location, self.scale)
        if self.resolution:
            if core.has_atoms or not core.ordered:
                raise InputError(f"a {core.dist_name} law takes no resolution")
            law = Rounded(law, self.resolution, self.offset)
        if self.atoms:
            values, probs = np.transpose(sorted(self.atoms))
            if not (np.diff(values).all() and probs.sum() < 1 and core.ordered):
                raise InputError(
                    "atoms are distinct values of an ordered law, with probabilities under 1"
                )
            law = Inflated(law, values, probs)
        return law


def relayered(law: Margin, **changes: Any) -> Margin:
    return replace(Layers.of(law), **changes).law()


def by_channel(law: Margin, change: Callable[[int, Margin], Margin]) -> Margin:
    """The law with `change(number, own)` in place of each channel's own."""
    laws = [change(c, own) for c, own in enumerate(law.channels)]
    return Joined(laws, law.correlation) if isinstance(law, Joined) else laws[0]
