"""Timing two implementations of one job, after checking that they agree."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

HEADER = "| Work | Peer | Peer, ms | latentia, ms | Ratio |\n|---|---|--:|--:|--:|"


@dataclass
class Timing:
    seconds: float
    result: Any


def timed(job: Callable[[], Any], budget: float = 1.0) -> Timing:
    """The best of up to seven runs. A first run that is slow by itself is not repeated."""
    times: list[float] = []
    while len(times) < 7 and sum(times) < budget:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return Timing(min(times), result)


def compare(
    work: str,
    ours: Callable[[], Any],
    peer_name: str,
    peer: Callable[[], Any],
    agree: Callable[[Any, Any], bool],
    per: int = 1,
) -> str:
    """One row of the table. Our first call, which may compile, is not timed."""
    ours()
    mine, theirs = timed(ours), timed(peer)
    if not agree(mine.result, theirs.result):
        raise AssertionError(f"{work}: latentia and {peer_name} disagree")
    ms = [1e3 * timing.seconds / per for timing in (theirs, mine)]
    return f"| {work} | {peer_name} | {ms[0]:,.1f} | {ms[1]:,.2f} | {ms[0] / ms[1]:,.1f} |"
