"""From a chain along a line to probabilities that know no scan. Arrays here are (K, H, W)."""

import numpy as np
from scipy.special import log_softmax, softmax

from latentia._numerics import Array, Indices, Mask
from latentia.images import scan_order
from latentia.pmc.estimation.posterior import Posterior
from latentia.pmc.model import PMCModel
from latentia.segmentation.pixels import Pixels

_SWEEPS = 5  # enough to forget the scans; many more wear thin shapes away
_STRONGEST = 3.0  # a clean image's coupling has no finite estimate
_SAMPLE = 400_000  # probabilities that the coupling is estimated from


def _turned_scan(shape: tuple[int, ...], turn: int) -> Indices:
    """The scan from one of the four corners, as flat positions.

    Each is cut from a frame of another size, or all four would share the edges of their blocks.
    """
    places = np.arange(shape[0] * shape[1]).reshape(shape)
    margins = [(min((0, 3, 5, 10)[turn], side // 8), 0) for side in shape]
    frame = np.pad(np.rot90(places, turn), margins[:: (-1) ** turn], constant_values=-1)
    order = frame.ravel()[scan_order(frame.shape)]
    return order[order >= 0]


def scan_average(model: PMCModel, pixels: Pixels) -> Array:
    """The mean posterior of four turned scans."""
    total = np.zeros((model.K, len(pixels.rows)))
    for turn in range(4):
        order = _turned_scan(pixels.shape, turn)
        for sums, probs in zip(
            total, Posterior.under(model, pixels.along(order)).probs, strict=True
        ):
            sums[order] += probs / 4
    return total.reshape(-1, *pixels.shape)


def log_densities(model: PMCModel, pixels: Pixels) -> Array:
    """Of each pixel's value under each state; 0 where it is missing."""
    log_f = np.array([margin.log_density(pixels.rows).ravel() for margin in model.margins])
    log_f[:, np.isnan(pixels.rows).all(axis=1)] = 0
    return log_f.reshape(-1, *pixels.shape)


def _framed(probs: Array) -> Array:
    return np.pad(probs, ((0, 0), (1, 1), (1, 1)))


def _votes(framed: Array, row: int, column: int, step: int) -> Array:
    """Sums over the eight neighbours, for every `step`-th pixel from this one."""
    _, height, width = framed.shape
    shifted = [
        framed[:, row + i : height - 2 + i : step, column + j : width - 2 + j : step]
        for i, j in np.ndindex(3, 3)
        if (i, j) != (1, 1)
    ]
    votes = shifted[0] + shifted[1]
    for neighbour in shifted[2:]:
        votes += neighbour
    return votes


def estimate_coupling(probs: Array, observed: Mask) -> Array:
    """(K, K) costs, in nats, of two neighbours in different states.

    They are those under which its neighbours predict a pixel's state best: the maximum of Besag's
    pseudo-likelihood, with probabilities in place of the unknown states.
    """
    from scipy.optimize import minimize  # slow to import

    k, places = len(probs), np.flatnonzero(observed)
    places = places[np.linspace(0, len(places) - 1, min(len(places), _SAMPLE // k)).astype(int)]
    own, votes = (x.reshape(k, -1)[:, places] for x in (probs, _votes(_framed(probs), 0, 0, 1)))
    upper = np.triu_indices(k, 1)

    def matrix(costs: Array) -> Array:
        half = np.zeros((k, k))
        half[upper] = costs
        return half + half.T

    def loss(costs: Array) -> tuple[float, Array]:
        log_predicted = log_softmax(-matrix(costs) @ votes, axis=0)
        slopes = (own - np.exp(log_predicted)) @ votes.T
        return -np.sum(own * log_predicted) / len(places), (slopes + slopes.T)[upper] / len(places)

    start, bounds = np.full(len(upper[0]), 0.5), [(0, _STRONGEST)] * len(upper[0])
    return matrix(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x)


def mean_field(probs: Array, log_densities: Array, coupling: Array) -> Array:
    """Let each pixel weigh its own value against its neighbours' probabilities."""
    framed = _framed(probs)
    probs = framed[:, 1:-1, 1:-1]
    for _ in range(_SWEEPS):
        for row, column in np.ndindex(2, 2):  # pixels updated together are not neighbours
            costs = np.tensordot(coupling, _votes(framed, row, column, 2), axes=1)
            scores = log_densities[:, row::2, column::2] - costs
            probs[:, row::2, column::2] = softmax(scores, axis=0)
    return probs
