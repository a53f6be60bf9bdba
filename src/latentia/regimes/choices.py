"""What `fit` is to choose among, given its options and the data."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentia._validation import whole_number
from latentia.copulas import FAMILIES, CopulaVirt, family_named
from latentia.exceptions import InputError
from latentia.margins import Margin, MultivariateNormal, Univariate, margin_family
from latentia.pmc.observations import Observations

MAX_FITTED_STATES = 64
MAX_CHANNELS = 200
AUTO_STATES = 8
REAL_MARGINS = ("norm", "t")
POSITIVE_MARGINS = ("lognorm", "gamma", "weibull_min", "fisk")
AUTO_COPULAS = ["Gauss", "Prod", "Student", "Frank"]
AUTO_COPULAS += [f.format(b) for b in ("GH", "Clayton") for f in ("{}", "S{}", "{}90", "{}270")]


@dataclass(frozen=True)
class Choices:
    """The first margin and the first copula are the ones with which starts are explored."""

    states: Sequence[int]
    open_ended: bool  # whether to stop adding states once they no longer help
    margins: Sequence[type[Margin]]
    plain: bool  # whether chains without copulas compete
    copulas: Sequence[type[CopulaVirt]]
    pair_margins: bool
    notes: Sequence[str]


def _names(option: str, value: Any) -> list[str]:
    names = list(value) if isinstance(value, list | tuple) else [value]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f'{option} must be a name, a list of names or "auto", not {value!r}')
    return list(dict.fromkeys(names))


def _states(states: Any, data: Observations) -> list[int]:
    if isinstance(states, str):
        if states != "auto":
            raise InputError(f'states must be a number, a range or "auto", not {states!r}')
        return list(range(1, data.most_states(AUTO_STATES) + 1))
    wanted = states if isinstance(states, Iterable) else [states]
    numbers = sorted({whole_number("states", k, 1, MAX_FITTED_STATES) for k in wanted})
    if not numbers:
        raise InputError(f"states is empty: {states!r}")
    data.require_support(numbers[-1])
    return numbers


def _margins(margins: Any, data: Observations) -> list[type[Margin]]:
    names = _names("margins", margins)
    if data.d > 1:
        if not set(names) <= {"auto", "norm", MultivariateNormal.dist_name}:
            raise InputError(f"several channels take normal margins, not {margins!r}")
        return [MultivariateNormal]
    lowest = np.nanmin(data.y)
    if names == ["auto"]:
        # So far from zero, the positive laws are all alike and lose digits.
        narrow = data.sd < 2e-3 * lowest
        names = list(POSITIVE_MARGINS[: 1 if narrow else None] if lowest > 0 else REAL_MARGINS)
        names = ["norm"] if data.sd < 1e-5 * lowest else names
    families = [margin_family(name) for name in names]
    for family in families:
        if not issubclass(family, Univariate):
            raise InputError(f"{family.dist_name} needs several channels")
        if family.support == (0, np.inf) and lowest == 0:
            place = data.locate(int(np.nanargmin(data.y)))
            raise InputError(
                f"{family.dist_name} margins cannot take the 0 in {place}; "
                "mark zeros as missing, or choose other margins"
            )
    return families


def _check_channels(data: Observations, names: Sequence[str]) -> None:
    if data.d > MAX_CHANNELS or len(data) <= data.d > 1:
        raise InputError(
            f"the data have {len(data)} rows and {data.d} channels; rows are time steps, and must "
            f"outnumber the channels, of which the limit is {MAX_CHANNELS}"
        )
    data.require_variation(names)
    complete = data.y[~np.isnan(data.y).any(axis=1)][:100_000] if data.d > 1 else ()
    if len(complete) > 2 * data.d:
        spread = np.cov(complete / data.sd, rowvar=False)
        values, vectors = np.linalg.eigh(spread)
        tied = [repr(name) for name, w in zip(names, vectors[:, 0], strict=True) if abs(w) > 1e-3]
        if values[0] < 1e-11 and len(tied) > 1:
            raise InputError(f"the channels {', '.join(tied)} determine each other; leave one out")


def resolve(
    data: Observations,
    names: Sequence[str],
    states: Any,
    margins: Any,
    copulas: Any,
    pair_margins: bool,
) -> Choices:
    _check_channels(data, names)
    wanted = [] if copulas is None or copulas == "none" else _names("copulas", copulas)
    automatic, notes = wanted == ["auto"], []
    if automatic and data.d > 1:
        wanted, notes = [], ["Only plain chains were tried, because copulas take one channel."]
    elif automatic and data.n_observed < 10:
        wanted, notes = [], ["Only plain chains were tried, because there are so few rows."]
    elif automatic:
        wanted = list(AUTO_COPULAS)
    elif wanted and data.d > 1:
        raise InputError("copulas take one channel; with several, use copulas=None")
    by_case = {name.lower(): name for name in FAMILIES}
    families = [family_named(by_case.get(name.lower(), name)) for name in wanted]
    families.sort(key=lambda family: (family.name != "Gauss", family.name == "Prod"))
    return Choices(
        states=_states(states, data),
        open_ended=isinstance(states, str),
        margins=_margins(margins, data),
        plain=automatic or not families,
        copulas=families,
        pair_margins=pair_margins,
        notes=notes,
    )
