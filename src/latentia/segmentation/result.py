"""What `segment` returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from latentia._files import PathLike, check_outputs
from latentia._numerics import Array, Indices, Mask
from latentia._shown import Shown
from latentia.images import save_segmentation
from latentia.pmc import PMCModel
from latentia.regimes.summary import Text, number, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False, eq=False)
class Segmentation(Shown):
    """An image's regions. States are numbered from dark to bright, by the mean of all channels."""

    image: Array
    missing: Mask  # (H, W); these pixels take their states from their neighbours
    probs: Array  # (H, W, K)
    model: PMCModel  # the chain along the scan
    coupling: Array  # (K, K) costs, in nats, of two neighbours in different states
    means: Array  # (K, d), of each state's pixels
    sds: Array
    converged: bool
    source: str | None  # the image's file
    findings: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # of the call, for a report

    @property
    def n_states(self) -> int:
        return self.model.K

    @cached_property
    def labels(self) -> Indices:
        """The most probable state of each pixel, as (H, W)."""
        return self.probs.argmax(axis=2)

    @cached_property
    def shares(self) -> Array:
        """Of the pixels that are not missing, by state."""
        counts = np.bincount(self.labels[~self.missing], minlength=self.n_states)
        return counts / counts.sum()

    def _headline(self) -> str:
        height, width = self.missing.shape
        return f"{self.n_states} states in {height:,} rows of {width:,} pixels"

    def summary(self) -> str:
        """What was found, in the image's own units."""
        d = self.means.shape[1]
        rows = [["state", "share", *(f"channel {n} " * (d > 1) + "mean ± sd" for n in range(d))]]
        scales = np.maximum(self.sds.max(axis=0), np.ptp(self.means, axis=0) / 10)
        for i, share in enumerate(self.shares):
            moments = zip(self.means[i], self.sds[i], scales, strict=True)
            cells = [" ± ".join(number(x, scale or 1.0) for x in pair) for *pair, scale in moments]
            rows.append([str(i), f"{share:.1%}", *cells])
        holes = f", of which {self.missing.sum():,} are missing" * bool(self.missing.any())
        doubtful = np.mean(self.probs.max(axis=2)[~self.missing] < 0.9)
        parts = [f"{self._headline()}{holes}.", table(rows)]
        parts.append(f"{doubtful:.1%} of the pixels have no state with a probability of 0.9.")
        parts += ["\n".join(f"- {finding}" for finding in self.findings)] * bool(self.findings)
        return Text("\n\n".join(parts))

    def plot(self) -> Figure:
        """The image, its states, and how sure each pixel's state is."""
        from latentia import plots

        return plots.to_pyplot(plots.segmentation(self.image, self.probs))

    def save(self, path: PathLike) -> Path:
        """Write the labels as an image with a palette. `model.save` writes the chain."""
        check_outputs([path], [self.source])
        save_segmentation(path, self.labels, self.n_states)
        return Path(path)

    def __repr__(self) -> str:
        return f"<Segmentation: {self._headline()}>"
