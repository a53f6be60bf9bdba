"""Time and peak memory of the tests on large samples, which the peer's n² tables cannot hold."""

from collections.abc import Iterator

from benchmarks.scaling import HEADER, measure

__all__ = ["HEADER", "rows"]

SETUP = (
    "from latentia.diagnostics import *; from latentia.copulas import CopulaGH as GH; "
    "import numpy as np; xy = GH(0.5).sample(n, 0); x, y = xy.T; "
)
CALLS = [
    f"{test}(x, y, {family}bootstrap='{bootstrap}'{block})"
    for test, family in (
        ("radial_symmetry_test", ""),
        ("exchangeability_test", ""),
        ("rosenblatt_gof_test", "GH, "),
    )
    for bootstrap, block in (("auto", ""), ("dependent-multiplier", ", block_length=50"))
] + [
    "mks_1samp(xy, np.prod)",
    "mks_2samp(xy, xy[:, ::-1])",
    "mks_2samp(*np.random.default_rng(0).random((2, n, 3)))",
]


def rows() -> Iterator[str]:
    for call in CALLS:
        for n in (10_000, 100_000):  # the smaller run compiles what the larger needs
            yield measure(f"`{call}`, n = {n:,}", ["-c", f"n = {n}; {SETUP}{call}"], n < 100_000)
