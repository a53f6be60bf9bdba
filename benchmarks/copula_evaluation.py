"""The density, h and its inverse at a million points, against pyvinecopulib."""

from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import numpy as np
import pyvinecopulib as peer

from benchmarks.harness import compare
from latentia.copulas import FAMILIES, CopulaVirt

SIZE = 1_000_000
# Our name and extras; the peer's family, and our attributes in the order of its parameters.
SHARED = {
    "Prod": ({}, "indep", []),
    "Gauss": ({}, "gaussian", ["theta"]),
    "Student": ({"df": 4.5}, "student", ["theta", "df"]),
    "Clayton": ({}, "clayton", ["theta"]),
    "GH": ({}, "gumbel", ["theta"]),
    "Frank": ({}, "frank", ["theta"]),
    "Joe": ({}, "joe", ["theta"]),
    "BB1": ({"delta": 1.4}, "bb1", ["theta", "delta"]),
    "BB6": ({"delta6": 1.4}, "bb6", ["theta", "delta6"]),
    "BB7": ({"theta7": 1.5}, "bb7", ["theta7", "delta7"]),
    "BB8": ({"delta8": 0.8}, "bb8", ["theta", "delta8"]),
    "Tawn1": ({"psi": 0.8}, "tawn", [1.0, "psi", "theta"]),
    "Tawn2": ({"psi": 0.8}, "tawn", ["psi", 1.0, "theta"]),
    "Tawn3": ({"psi_u": 0.7, "psi_v": 0.9}, "tawn", ["psi_u", "psi_v", "theta"]),
}


def pairs() -> Iterator[tuple[CopulaVirt, peer.Bicop]]:
    """Each shared family and rotation at |τ| = 0.5, with the peer's equal."""
    for family in FAMILIES.values():
        base = getattr(family, "family", family)
        if base.name in SHARED:
            extras, name, keys = SHARED[base.name]
            ours = family(0.5 * (family.tau_range[1] or family.tau_range[0]), **extras)
            values = [getattr(ours, key) if isinstance(key, str) else key for key in keys]
            given = {"parameters": np.array(values)[:, None]} if values else {}
            turn = getattr(family, "degrees", 0)
            yield ours, peer.Bicop(family=getattr(peer.BicopFamily, name), rotation=turn, **given)


def rows(size: int = SIZE) -> Iterator[str]:
    points = np.random.default_rng(0).uniform(0.01, 0.99, (size, 2))
    columns, (u, v) = np.asfortranarray(points), points.T  # the peer's own layout spares it a copy
    agree, ratios = partial(np.allclose, rtol=1e-8, atol=1e-8), []
    for ours, theirs in pairs():
        for work, job, peer_job in (
            ("density", partial(ours.pdf_array, points), theirs.pdf),
            ("h", partial(ours.conditional_cdf, v, u), theirs.hfunc1),
            ("`inv_h`", partial(ours.inv_h_array, v, u), theirs.hinv1),
        ):
            label = f"{work}, {ours.name}, {size:,} points"
            row = compare(label, job, "pyvinecopulib", partial(peer_job, columns), agree)
            ratios.append(float(row.split("|")[-2].replace(",", "")))
            yield row
    yield f"| Geometric mean | pyvinecopulib | | | {geometric_mean(ratios):.1f} |"
    yield f"| Smallest ratio | pyvinecopulib | | | {min(ratios):.1f} |"
