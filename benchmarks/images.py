"""ICE on an image against awesomepmc, and the errors made on a noisy horse."""

from collections.abc import Iterator

import numpy as np
import pmcprg.pmc as peer
from skimage import data, filters

import latentia
from benchmarks.harness import compare
from benchmarks.models import chain
from latentia import pmc

ITERATIONS = 3


def _noisy(truth: np.ndarray) -> np.ndarray:
    return truth + 0.8 * np.random.default_rng(0).standard_normal(truth.shape)


def _start(variant: str, image: np.ndarray) -> dict:
    """The means of the darker and the brighter half, each with the whole image's spread."""
    tables = chain(variant, tau=0.0)
    halves = np.array_split(np.sort(image, axis=None), 2)
    for block, half in zip(tables["margins"], halves, strict=True):
        block["params"] = {"loc": float(half.mean()), "scale": float(image.std())}
    return tables


def _ice(variant: str) -> str:
    image = _noisy(np.pad(~data.horse(), ((92, 92), (56, 56))))
    ours, theirs = (side.PMCModel.from_dict(_start(variant, image)) for side in (pmc, peer))
    settings = {"fit_margins": True, "max_iter": ITERATIONS, "tol": 0.0, "patience": ITERATIONS}
    return compare(
        f"`ice_image` iteration, {variant}, 512 × 512",
        lambda: pmc.ice_image(ours, image, settings),
        "awesomepmc",
        lambda: peer.ice_image(theirs, image, settings),
        lambda a, b: pmc.classify_image(a[0], image)[2] > peer.classify_image(b[0], image)[2] - 0.5,
        per=ITERATIONS,
    )


def _horse() -> Iterator[str]:
    truth = ~data.horse()[::4, ::4]
    image = _noisy(truth)
    blurred = filters.gaussian(image, 1.5)
    labels = {"Gaussian blur, then Otsu": blurred > filters.threshold_otsu(blurred)}
    for name, side in (("awesomepmc", peer), ("latentia", pmc)):
        start = side.PMCModel.from_dict(_start("HMC-IN", image))
        model = side.ice_image(start, image, {"fit_margins": True})[0]
        labels[f"{name}, `ice_image` and `classify_image`"] = side.classify_image(model, image)[0]
    labels["`latentia.segment`"] = latentia.segment(image, 2).labels
    yield "\n| Noisy horse, 82 × 100 | Pixels wrong |\n|---|--:|"
    for name, found in labels.items():
        yield f"| {name} | {100 * pmc.error_rate(truth, found):.2f} % |"


def rows() -> Iterator[str]:
    for variant in ("HMC-IN", "HMC-DN"):
        yield _ice(variant)
    yield from _horse()
