"""The options of `latentia.fit`, from their text on the command line."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from latentia.cli.cluster import Scheduler
from latentia.cli.options import names
from latentia.exceptions import InputError

Repeated = Annotated[tuple[str, ...], Parameter(show_default=False)]


def _states(text: str) -> Any:
    if text.lower() == "auto":
        return "auto"
    if span := re.fullmatch(r"(\d{1,4})(?:-|:|\.\.)(\d{1,4})", text):
        return range(int(span[1]), int(span[2]) + 1)
    if not re.fullmatch(r"\d+(,\d+)*", text):
        raise InputError(f"--states takes a number, a range such as 2-4, or auto; not {text!r}")
    return [int(k) for k in names(text)] if "," in text else int(text)


def _families(text: str) -> Any:
    keyword = text.lower() in ("auto", "none")
    return text.lower() if keyword else names(text) if "," in text else text


def _number(option: str, text: str, kind: type = float) -> Any:
    try:
        return kind(text)
    except ValueError:
        wanted = "a whole number" if kind is int else "a number"
        raise InputError(f"--{option} needs {wanted} in place of {text!r}") from None


def _numbers(option: str, text: str, kind: type = float) -> Any:
    if text.lower() in ("auto", "none", "geometric"):
        return text.lower()
    values = [_number(option, each, kind) for each in names(text)]
    return values if len(values) > 1 else values[0]


def _settings(given: Sequence[str]) -> dict[str, str]:
    """From VALUE, COLUMN=VALUE or A=VALUE,B=VALUE to values by column; "" stands for any other."""
    found: dict[str, list[str]] = {}
    for text in given:
        for part in re.split(r",(?=[^,=]*=)", text) if text.count("=") > 1 else [text]:
            column, _, value = part.rpartition("=")
            found.setdefault(column.strip(), []).append(value.strip())
    return {column: ",".join(values) for column, values in found.items()}


def _by_channel(given: Sequence[str], parse: Callable[[str], Any], channels: Sequence[str]) -> Any:
    values = {column: parse(text) for column, text in _settings(given).items()}
    rest = values.pop("", "auto")
    spelled = {name.casefold(): name for name in channels} | {name: name for name in channels}
    own = {spelled.get(key, spelled.get(key.casefold(), key)): v for key, v in values.items()}
    return dict.fromkeys(channels, rest) | own if own else rest


def _seasons(given: Sequence[str]) -> Any:
    parts = [each.partition(":") for text in given for each in names(text)]
    periods = {_number("season", p): _number("season", n, int) if n else None for p, _, n in parts}
    return periods if any(n is not None for n in periods.values()) else list(periods) or None


def _halves(option: str, text: str, mark: str, form: str) -> tuple[str, str]:
    first, _, second = (part.strip() for part in text.rpartition(mark))
    if not (first and second):
        raise InputError(f"--{option} takes {form}, not {text!r}")
    return first, second


@Parameter(name="*", group="Finding the model")
@dataclass(frozen=True, kw_only=True)
class FitOptions:
    states: Annotated[str, Parameter(alias="-k")] = "auto"
    """A number, a range such as 2-4, or auto."""
    margins: Repeated = ()
    """scipy.stats names, separated by commas, or auto; COLUMN=NAME for one channel."""
    copulas: str | None = None
    """Families, separated by commas; none for a plain hidden Markov model; or auto, the default."""
    pair_margins: bool = False
    """Let a row's law depend on the next state as well."""
    season: Repeated = ()
    """A period in rows, such as 144; or 144:3 for three harmonics. May be repeated."""
    effects: str = "auto"
    """Where covariates and seasons act: location, scale, transitions, margins, both or auto."""
    fix: Repeated = ()
    """NAME=VALUE holds a parameter, such as margin[0].loc=0. May be repeated."""
    forbid: Repeated = ()
    """FROM:TO rules out a move between two states. May be repeated."""
    resolution: Repeated = ()
    """The step to which values were rounded, none or auto; COLUMN=STEP for one channel."""
    atoms: Annotated[Repeated, Parameter(allow_leading_hyphen=True)] = ()
    """Values with a probability of their own, none or auto; COLUMN=VALUES for one channel."""
    durations: str = "geometric"
    """Phases of the dwell times: a number, one for each state with commas between, or auto."""
    seed: int = 0
    """Fixes the random starts."""
    max_iter: int = 1000
    """The most iterations of any one maximisation."""
    jobs: Annotated[int | None, Parameter(allow_leading_hyphen=True)] = None
    """Processes that share the work. By default one per core, once the work is worth it."""
    scheduler: Scheduler = None

    def categorical(self, columns: Sequence[str]) -> list[str]:
        """The columns that are declared to hold categories."""
        given = dict.fromkeys(columns, "") | (settings := _settings(self.margins))
        return [c for c, law in given.items() if c and (law or settings.get("")) == "categorical"]

    def keywords(self, channels: Sequence[str] = ()) -> dict[str, Any]:
        """As `latentia.fit` takes them, for these channels."""
        fixed = [_halves("fix", text, "=", "NAME=VALUE") for text in self.fix]
        return {
            "states": _states(self.states),
            "margins": _by_channel(self.margins, _families, channels),
            "copulas": _families(self.copulas or "auto"),
            "pair_margins": self.pair_margins,
            "season": _seasons(self.season),
            "effects": names(self.effects) if "," in self.effects else self.effects,
            "fixed": {name: _number("fix", value) for name, value in fixed} or None,
            "forbidden": [_halves("forbid", text, ":", "FROM:TO") for text in self.forbid] or None,
            "resolution": _by_channel(
                self.resolution, lambda t: _numbers("resolution", t), channels
            ),
            "atoms": _by_channel(self.atoms, lambda text: _numbers("atoms", text), channels),
            "durations": _numbers("durations", self.durations, int),
            "seed": self.seed,
            "max_iter": self.max_iter,
            "n_jobs": self.jobs,
        }


DEFAULT_FIT = FitOptions()
