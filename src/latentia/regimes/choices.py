"""What `fit` is to choose among, given its options and the data."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from latentia._validation import listed, suggestion, whole_number
from latentia.copulas import FAMILIES, family_named
from latentia.exceptions import InputError
from latentia.margins import MultivariateNormal, Univariate
from latentia.margins.regression import takes_effects
from latentia.pmc.channels.lag import Lag
from latentia.pmc.observations import Observations
from latentia.pmc.observing import joined, label_codes, names_in
from latentia.pmc.parsing import MAX_PHASES
from latentia.regimes.constraints import Constraints
from latentia.regimes.covariates import Regression, regression_for
from latentia.regimes.dataset import Dataset
from latentia.regimes.forms import REAL_MARGINS, Channel, Form

MAX_FITTED_STATES = 64
MAX_CHANNELS = 200
MAX_JOINED = 20
AUTO_JOINED = 8  # more channels than this get normal margins, unless others are asked for
AUTO_STATES = 8
AUTO_LAG_STATES = 3  # with several channels, for an autoregression that was not asked for
AUTO_COPULAS = ["Gauss", "Prod", "Student", "Frank"]
AUTO_COPULAS += [f.format(b) for b in ("GH", "Clayton") for f in ("{}", "S{}", "{}90", "{}270")]


@dataclass(frozen=True)
class Options:
    """Those of `fit` that describe the model, as they were given."""

    states: Any
    margins: Any
    copulas: Any
    pair_margins: bool
    covariates: Any
    season: Any
    effects: Any
    labels: Any
    fixed: Any
    forbidden: Any
    resolution: Any
    atoms: Any
    durations: Any


@dataclass(frozen=True)
class Choices:
    """Starts are explored with the first form of each channel, and the first copula."""

    states: Sequence[int]
    open_ended: bool  # whether to stop adding states once they no longer help
    forms: Sequence[Sequence[Form]]  # by channel
    normal_channels: bool  # whether the multivariate normal law is a candidate
    plain: bool  # whether chains without copulas compete
    copulas: Sequence[Any]  # families; with several channels, `Lag`
    pair_margins: bool
    regression: Regression | None
    constraints: Constraints | None
    labels: Sequence[str]
    phases: Any  # "auto", one number, or one for each state
    notes: Sequence[str]

    def state_names(self, k: int) -> tuple[str, ...]:
        return _state_names(self.labels, k)


def _state_names(labels: Sequence[str], k: int) -> tuple[str, ...]:
    names = dict.fromkeys([*labels, *(f"other {n + 1}" for n in range(k))])
    return tuple(names)[:k] if labels else ()


def _names(option: str, value: Any) -> list[str]:
    names = list(value) if isinstance(value, list | tuple) else [value]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f'{option} must be a name, a list of names or "auto", not {value!r}')
    return list(dict.fromkeys(names))


def _states(states: Any, data: Observations, labels: Sequence[str], discrete: bool) -> list[int]:
    """`discrete` margins can tell more states apart than there are values."""
    if isinstance(states, str):
        if states != "auto":
            raise InputError(f'states must be a number, a range or "auto", not {states!r}')
        if labels:
            return [max(len(labels), 1 + bool(np.min(np.asarray(data.labels)) < 0))]
        return list(range(1, (AUTO_STATES if discrete else data.most_states(AUTO_STATES)) + 1))
    wanted = states if isinstance(states, Iterable) else [states]
    numbers = sorted({whole_number("states", k, 1, MAX_FITTED_STATES) for k in wanted})
    if not numbers:
        raise InputError(f"states is empty: {states!r}")
    if numbers[0] < len(labels):
        raise InputError(
            f"the labels name {len(labels)} states, more than the {numbers[0]} asked for"
        )
    return numbers


def _by_channel(option: str, value: Any, names: Sequence[str]) -> list[Any]:
    """An option that is the same for all channels, or a mapping from some of their names."""
    if not isinstance(value, Mapping):
        return [value] * len(names)
    given = {str(key): own for key, own in value.items()}
    for key in given.keys() - set(names):
        raise InputError(f"{option} names {key!r}, which is not a channel{suggestion(key, names)}")
    return [given.get(name, "auto") for name in names]


def _numbers(option: str, value: Any, low: float) -> Any:
    """ "auto", None, or a tuple of finite numbers above `low`."""
    if value is None or (isinstance(value, str) and value in ("auto", "none")):
        return None if value == "none" else value
    values = listed(value)
    if not all(
        isinstance(v, Real) and not isinstance(v, bool) and low < float(v) < math.inf
        for v in values
    ):
        kind = "a positive number" if low == 0 else "values"
        raise InputError(f'{option} must be {kind}, "auto" or None, not {value!r}')
    return tuple(dict.fromkeys(map(float, values)))


def _forms(
    dataset: Dataset,
    names: Sequence[str],
    options: Options,
    simple: bool,
    constraints: Constraints | None,
) -> list[list[Form]]:
    """With `simple`, nothing is noticed by itself: the laws are continuous."""
    data, found = dataset.observations, []
    given = [
        _by_channel(key, getattr(options, key), names) for key in ("margins", "resolution", "atoms")
    ]
    for c, (margins, resolution, atoms) in enumerate(zip(*given, strict=True)):
        margins = [
            "norm" if name == MultivariateNormal.dist_name and data.d > 1 else name
            for name in _names("margins", margins)
        ]
        resolution, atoms = (
            _numbers("resolution", resolution, 0),
            _numbers("atoms", atoms, -math.inf),
        )
        if isinstance(resolution, tuple) and len(resolution) != 1:
            raise InputError("resolution must be one number, or a mapping from channels to numbers")
        resolution = (
            resolution[0] if isinstance(resolution, tuple) else None if simple else resolution
        )
        atoms = None if simple and atoms == "auto" else atoms
        margins = ["norm"] if simple and data.d > 1 and margins == ["auto"] else margins
        channel = Channel(data, c, names[c], dataset.categories[c])
        forms = channel.forms(margins, resolution, atoms)
        # A step for all channels is meant for those that can take one.
        asked = margins != ["auto"] and (data.d == 1 or isinstance(options.resolution, Mapping))
        if asked and isinstance(resolution, float) and all(f.lattice != resolution for f in forms):
            raise InputError(
                f"{forms[0].family.dist_name} margins take no resolution of {resolution:g}; "
                "it is for continuous laws of ordered values"
            )
        if constraints and any(constraints.margins):
            automatic = margins == ["auto"]
            forms += (
                channel.forms(REAL_MARGINS, resolution, atoms)
                if automatic and not channel.names
                else []
            )
            forms = [form for form in forms if constraints.suit(form.family, automatic)]
            if not forms or data.d > 1:
                keys = ", ".join(sorted(set().union(*constraints.margins)))
                raise InputError(
                    f"cannot fix {keys}: that takes one channel, and margins with such parameters"
                )
        found.append(forms)
    return found


def _check_channels(dataset: Dataset, names: Sequence[str]) -> None:
    data = dataset.observations
    if data.d > MAX_CHANNELS or len(data) <= data.d > 1:
        raise InputError(
            f"the data have {len(data)} rows and {data.d} channels; rows are time steps, and must "
            f"outnumber the channels, of which the limit is {MAX_CHANNELS}"
        )
    for name, own in zip(names, dataset.categories, strict=True):
        if len(own) == 1:
            raise InputError(f"every value of {name!r} is {own[0]!r}: there is nothing to fit")
    data.require_variation(names)
    complete = data.y[~np.isnan(data.y).any(axis=1)][:100_000] if data.d > 1 else ()
    if len(complete) > 2 * data.d:
        spread = np.cov(complete / data.sd, rowvar=False)
        values, vectors = np.linalg.eigh(spread)
        tied = [repr(name) for name, w in zip(names, vectors[:, 0], strict=True) if abs(w) > 1e-3]
        if values[0] < 1e-11 and len(tied) > 1:
            raise InputError(f"the channels {', '.join(tied)} determine each other; leave one out")


def _labels(dataset: Dataset, labels: Any) -> list[str]:
    """The states' names. It also gives the dataset's observations their labels."""
    if labels is None:
        return []
    data = dataset.observations
    names = names_in(next(iter(joined("labels", labels, data, dataset.indexes).values())))[0]
    if not 0 < len(names) <= MAX_FITTED_STATES:
        raise InputError(
            f"the labels must name from 1 to {MAX_FITTED_STATES} states, not {len(names)}"
        )
    data.labels = label_codes(names, labels, data, dataset.indexes)
    return names


def _phases(durations: Any, states: Sequence[int]) -> Any:
    if durations is None or isinstance(durations, str | bool):
        if durations not in (None, False, "geometric", True, "auto"):
            raise InputError(
                f'durations must be "geometric", "auto" or numbers of phases, not {durations!r}'
            )
        return "auto" if durations in (True, "auto") else 1
    if np.ndim(durations) and [len(durations)] != states:
        raise InputError(
            "durations must be one number of phases, or one for each of a fixed number of states"
        )
    return [
        whole_number("durations", count, 1, MAX_PHASES) for count in np.ravel(durations).tolist()
    ]


def _copulas(
    copulas: Any,
    data: Observations,
    forms: Sequence[Sequence[Form]],
    simple: bool,
    notes: list[str],
) -> tuple[bool, list[Any]]:
    """Whether plain chains compete, and the families."""
    wanted = [] if copulas is None or copulas == "none" else _names("copulas", copulas)
    ranked = any(own[0].family.ordered and len(own[0].names) < 3 for own in forms)
    if wanted == ["auto"]:
        reasons = {
            "there are so few rows": data.n_observed < 10 * data.d**2,
            "categories and angles have no ranks": not ranked,
            f'there are over {AUTO_JOINED} channels or pair margins (see copulas="VAR")': data.d > 1
            and simple,
        }
        if reason := next((reason for reason, holds in reasons.items() if holds), None):
            notes += [f"Only plain chains were tried, because {reason}."] * ranked
            return True, []
        return True, [Lag] if data.d > 1 else list(map(family_named, AUTO_COPULAS))
    if wanted and not ranked:
        raise InputError("copulas need values with ranks, which categories and angles do not have")
    if wanted and data.d > 1:
        if {name.lower() for name in wanted} - {"var", "gauss"}:
            raise InputError(
                'several channels take copulas="VAR" (a Gaussian autoregression) or None'
            )
        return False, [Lag]
    by_case = {name.lower(): name for name in FAMILIES}
    families = [family_named(by_case.get(name.lower(), name)) for name in wanted]
    families.sort(key=lambda family: (family.name != "Gauss", family.name == "Prod"))
    return not families, families


def _features(regression: Regression, forms: list[list[Form]], fixed_moves: bool) -> Regression:
    """The regression without the features that it cannot act on. Forms that lack one drop out."""
    able = {feature for own in forms for feature in takes_effects(own[0].family)}
    able |= set() if fixed_moves else {"transitions"}
    features = [feature for feature in regression.features if feature in able]
    asked = set() if regression.automatic else set(regression.features) - able
    if not features or asked - ({"scale"} if "location" in features else set()):
        raise InputError(
            "covariates and seasons cannot act on the "
            f"{' or '.join(sorted(asked) or regression.features)} here: categories and "
            "bounded laws take none, counts and angles none on their scale, and transitions none "
            "if they are fixed or have durations"
        )
    for own in forms:
        own[:] = [
            f for f in own if bool(takes_effects(f.family)) == bool(takes_effects(own[0].family))
        ]
    return replace(regression, features=features)


def resolve(dataset: Dataset, names: Sequence[str], options: Options) -> Choices:
    data = dataset.observations
    notes: list[str] = []
    _check_channels(dataset, names)
    labels = _labels(dataset, options.labels)
    regression = regression_for(dataset, options.covariates, options.season, options.effects)
    states, constraints = _states(options.states, data, labels, True), None
    if options.fixed or options.forbidden is not None:
        if len(states) > 1:
            raise InputError("fixed parameters and forbidden transitions need one number of states")
        forbidden = () if options.forbidden is None else options.forbidden
        constraints = Constraints(
            k := states[0], _state_names(labels, k), options.fixed or {}, forbidden
        )
        constraints.require_consistent(data)
    asked = options.margins not in ("auto", "norm") or options.copulas not in ("auto", "none", None)
    simple = options.pair_margins or (
        data.d > AUTO_JOINED and not (asked or regression or any(dataset.categories))
    )
    forms = _forms(dataset, names, options, simple, constraints)
    discrete = all(own[0].family.has_atoms for own in forms)
    if not discrete:
        states = _states(options.states, data, labels, False)
    declared = discrete and (options.margins != "auto" or any(dataset.categories))
    if not (declared or isinstance(options.states, str) or (discrete and states[-1] <= 2)):
        data.require_support(states[-1])
    phases = _phases(options.durations, states)
    timed = phases == "auto" or np.max(phases) > 1
    if regression:
        held = bool(constraints and np.nansum(constraints.transitions))
        regression = _features(regression, forms, timed or held)
    plain, copulas = _copulas(options.copulas, data, forms, simple, notes)
    if constraints and constraints.taus:
        if not copulas or data.d > 1:
            raise InputError("fixing tau takes one channel, and copulas")
        plain = False
    bare = all(
        issubclass(own[0].family, Univariate) and not (own[0].atoms or own[0].resolution)
        for own in forms
    )
    normal = bare and all(own[0].family.dist_name == "norm" for own in forms)
    normal = normal and not (regression and regression.features != ["transitions"])
    if options.pair_margins and (
        regression or constraints or timed or not bare or (data.d > 1 and (copulas or not normal))
    ):
        raise InputError(
            "pair margins take continuous laws alone, normal ones with several channels: "
            "no covariates, seasons, fixed parameters, durations, atoms or resolution"
        )
    if data.d > MAX_JOINED and (copulas or not normal):
        raise InputError(
            f"more than {MAX_JOINED} channels take normal margins, with no copulas or effects"
        )
    return Choices(
        states=states,
        open_ended=isinstance(options.states, str) and not labels,
        forms=forms,
        normal_channels=normal,
        plain=plain,
        copulas=copulas,
        pair_margins=options.pair_margins,
        regression=regression,
        constraints=constraints or None,
        labels=labels,
        phases=phases,
        notes=notes,
    )
