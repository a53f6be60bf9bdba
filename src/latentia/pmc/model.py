"""A chain's parameters, parsed once into immutable values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from latentia._files import PathLike
from latentia._numerics import Array, Indices
from latentia.copulas import FAMILIES, CopulaVirt
from latentia.exceptions import InputError
from latentia.margins import Categorical, Joined, Margin
from latentia.pmc.channels.lag import Lag
from latentia.pmc.design import NO_DESIGN, Design
from latentia.pmc.drivers import Drivers
from latentia.pmc.margin_tables import Law, table_of
from latentia.pmc.missingness import Missingness, parse_missingness
from latentia.pmc.parsing import format_version, parse_model
from latentia.pmc.prior import Prior
from latentia.pmc.sharing import effect_units
from latentia.pmc.toml_file import read_toml, write_toml
from latentia.pmc.variant import Variant

_MEMORY = Path("memory")


def _plain(value: Any) -> Any:
    """A deep copy in which NumPy's values have become Python's."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Variant):
        return value.value
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


class PMCModel:
    """A hidden or pairwise Markov chain, loaded from a TOML model file.

    `margins` holds K laws, or K² with pair margins; `copulas` holds K², or none. Both are in
    row-major order, and `margin(i, j)` and `copula(i, j)` look them up.
    """

    variant: Variant
    name: str
    N_default: int
    prior: Prior
    margins: tuple[Margin, ...]
    pair_margins: bool
    copulas: tuple[CopulaVirt, ...]
    missingness: Missingness | None
    design: Design = NO_DESIGN  # the columns that margins and `drivers` may depend on
    shared_effects: bool = False  # whether all states' margins have the same effects
    drivers: Drivers | None = None
    phases: tuple[int, ...] = ()  # by state, if some dwell time is not geometric
    names: tuple[str, ...] = ()  # of the states
    held_pairs: frozenset[int] = frozenset()  # the places in `copulas` that are not fitted
    owners: Indices | None = None  # if its states are phases of another chain, theirs
    path: Path
    _tables: dict[str, Any]  # the source, for its other keys and the order of its blocks
    _text: str  # the source, for its comments

    def __init__(self, path: PathLike) -> None:
        self._load(*read_toml(Path(path)), path)

    def _load(self, tables: dict[str, Any], text: str, path: PathLike) -> None:
        values = parse_model(tables, "model" if path == "memory" else str(path))
        vars(self).update(values, path=Path(path), _tables=tables, _text=text)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError("a model is immutable; edit model.raw and call PMCModel.from_dict")

    @classmethod
    def from_dict(cls, raw: Mapping[str, Any], path: PathLike = "memory") -> PMCModel:
        """Build a model from the tables of a model file."""
        model = cls.__new__(cls)
        model._load(_plain(raw), "", path)
        return model

    @classmethod
    def from_parts(
        cls, prior: Prior, margins: Sequence[Margin], copulas: Sequence[CopulaVirt], pair: bool
    ) -> PMCModel:
        """Assemble values that are known to fit together; they determine the variant."""
        variants = [[Variant.HMC_IN, Variant.HMC_DN], [Variant.PMC_IN, Variant.PMC]]
        blank = cls.__new__(cls)
        vars(blank).update(name="unnamed", N_default=5000, missingness=None, _tables={}, _text="")
        variant = variants[prior.tied][bool(copulas)]
        parts = {"prior": prior, "margins": tuple(margins), "copulas": tuple(copulas)}
        return blank.replace(variant=variant, pair_margins=pair, **parts)

    def replace(self, **parts: Any) -> PMCModel:
        """A copy with some attributes changed, unchecked. It no longer belongs to a file."""
        model = object.__new__(type(self))
        vars(model).update(vars(self), **parts, path=_MEMORY)
        return model

    def with_table(self, name: str, table: Mapping[str, Any]) -> PMCModel:
        """A copy whose file has this table of settings or notes."""
        return self.replace(_tables={**self._tables, name: _plain(table)})

    def with_missingness(self, missingness: Mapping[str, Any] | Missingness | None) -> PMCModel:
        return self.replace(missingness=parse_missingness(missingness, self.K))

    def reordered(self, order: Sequence[int], prior: Prior | None = None) -> PMCModel:
        """The same chain, whose state n is the present state `order[n]`, or with a new prior."""
        pairs = [i * self.K + j for i in order for j in order]
        mechanism = self.missingness and {
            key: value if key == "mechanism" else [value[i] for i in order]
            for key, value in self.missingness.to_table().items()
        }
        return self.replace(
            prior=prior or self.prior.reordered(order),
            margins=tuple(self.margins[m] for m in (pairs if self.pair_margins else order)),
            copulas=tuple(self.copulas[pair] for pair in pairs if self.copulas),
            drivers=self.drivers and self.drivers.reordered(order),
            phases=tuple(self.phases[i] for i in order if self.phases),
            names=tuple(self.names[i] for i in order if self.names),
            held_pairs=frozenset(n for n, pair in enumerate(pairs) if pair in self.held_pairs),
        ).with_missingness(mechanism or None)

    @property
    def K(self) -> int:
        return len(self.prior.matrix)

    @property
    def d(self) -> int:
        return self.margins[0].d

    @property
    def joined(self) -> bool:
        """Whether each of several channels has a law of its own."""
        return isinstance(self.margins[0], Joined)

    @property
    def state_names(self) -> tuple[str, ...]:
        return self.names or tuple(map(str, range(self.K)))

    @property
    def categories(self) -> list[tuple[str, ...]]:
        """By channel, the names that the data's codes stand for; empty where they are numbers."""
        laws = self.margins[0].channels * (1 if self.joined else self.d)
        return [law.names if isinstance(law, Categorical) else () for law in laws]

    @property
    def margin_structure(self) -> str:
        return "pair" if self.pair_margins else "state"

    @property
    def prior_p(self) -> Array:
        """p[i, j] = P(X_n = i, X_{n+1} = j)."""
        return self.prior.joint.copy()

    @property
    def transition_A(self) -> Array:
        """A[i, j] = P(X_{n+1} = j | X_n = i)."""
        return self.prior.transition.copy()

    @property
    def stationary_pi(self) -> Array:
        return self.prior.stationary.copy()

    @property
    def n_params(self) -> int:
        """The number of parameters that `mle` fits, and of the states with several phases."""
        copulas = [c for pair, c in enumerate(self.copulas) if pair not in self.held_pairs]
        parts = [self.prior, *filter(None, [self.drivers]), *self.margins]
        sizes = [*(len(part.free) for part in parts), *(copula.n_params for copula in copulas)]  # type: ignore[attr-defined]
        sizes += [
            -int(np.count_nonzero(effect_units(law)))
            for law in self.margins[1:]
            if self.shared_effects
        ]
        return sum(sizes) + sum(count > 1 for count in self.phases)

    def pair_of(self, i: int, j: int) -> tuple[int, int]:
        """The states whose phases i and j are; without phases, themselves."""
        return (i, j) if self.owners is None else (int(self.owners[i]), int(self.owners[j]))

    def margin_index(self, i: int, j: int | None = None) -> int:
        """Where f_ij is in `margins`."""
        if not (0 <= i < self.K and 0 <= (j or 0) < self.K):
            raise InputError(f"states are numbered 0 to {self.K - 1}, not ({i}, {j})")
        if not self.pair_margins:
            return i
        if j is None:
            raise InputError("with pair margins no law belongs to one state: give j too")
        return i * self.K + j

    @property
    def margin_keys(self) -> list[dict[str, int]]:
        """The indices of each of `margins`."""
        if self.pair_margins:
            return [{"i": i, "j": j} for i, j in np.ndindex(self.K, self.K)]
        return [{"i": i} for i in range(self.K)]

    def margin(self, i: int, j: int | None = None) -> Margin:
        """f_ij, the law of y_n given x_n = i and x_{n+1} = j; f_i with state margins."""
        return self.margins[self.margin_index(i, j)]

    def copula(self, i: int, j: int) -> CopulaVirt:
        self.margin_index(i, j)
        if not self.copulas:
            raise InputError(f"{self.variant.value} has no copulas")
        return self.copulas[i * self.K + j]

    def pdf(self, i: int, j: int | None, y: float) -> float:
        return self.margin(i, j).pdf(y)

    def cdf(self, i: int, j: int | None, y: float) -> float:
        return self.margin(i, j).cdf(y)

    def ppf(self, i: int, j: int | None, q: float) -> float:
        return self.margin(i, j).ppf(q)

    def weight(self, i: int, j: int, y_n: float, y_n1: float) -> float:
        """The step's density for HMC variants; the pair's joint density for PMC variants."""
        weight = self.prior.matrix[i, j] * self.pdf(j, i, y_n1)
        if not self.variant.has_markov_prior:
            weight *= self.pdf(i, j, y_n)
        if self.copulas:
            weight *= self.copula(i, j).pdf([self.cdf(i, j, y_n), self.cdf(j, i, y_n1)])
        return float(weight)

    def _sources(self, table: str) -> dict[tuple[int, int], dict[str, Any]]:
        return {(int(b["i"]), int(b.get("j", 0))): b for b in self._tables.get(table, [])}

    def _blocks(self, table: str, values: list[dict[str, Any]], stale: set[str]) -> list[dict]:
        """Blocks of current values, each with its source's other keys."""
        sources, blocks = self._sources(table), []
        for value in values:
            source = sources.get((value["i"], value.get("j", 0)), {})
            blocks.append({**value, **{k: source[k] for k in source if k not in {*value, *stale}}})
        return _plain(blocks)

    @property
    def margin_candidates(self) -> list[Sequence[str]]:
        """For each margin, the families among which ICE is to choose; none if it keeps its own."""
        sources = self._sources("margins")
        blocks = (sources.get((key["i"], key.get("j", 0)), {}) for key in self.margin_keys)
        return [block.get("candidates", ()) for block in blocks]

    def margin_blocks(self) -> list[dict[str, Any]]:
        """The `[[margins]]` blocks, sorted by their indices."""
        laws = zip(self.margin_keys, self.margins, strict=True)
        values = [key | table_of(law, self.design) for key, law in laws]
        return self._blocks("margins", values, {"j", *Law.model_fields})

    def copula_blocks(self) -> list[dict[str, Any]]:
        """The `[[copulas]]` blocks, sorted by their indices."""
        values: list[dict[str, Any]] = []
        for pair, copula in enumerate(self.copulas):
            block = {"i": pair // self.K, "j": pair % self.K, "name": copula.name}
            if isinstance(copula, Lag):
                block["lag"] = copula.matrix
            else:
                block |= {"tau": copula.tau_k} | {key: copula.params[key] for key in copula.extras}
            values.append(block | ({"held": True} if pair in self.held_pairs else {}))
        extras = {key for family in FAMILIES.values() for key in family.extras}
        return self._blocks("copulas", values, {"tau", "lag", "held", *extras})

    def _options(self) -> dict[str, dict[str, Any]]:
        """By table, the keys that only some models have; None where this one does not."""
        prior, effects = self.prior, self.drivers and self.design.table_of(self.drivers.effects)
        return {
            "model": {
                "state_names": list(self.names) or None,
                "shared_effects": self.shared_effects or None,
            },
            "prior": {
                "initial": prior.given,
                "held": np.argwhere(prior.held) if np.any(prior.held) else None,
                "phases": list(self.phases) or None,
                "effects": effects,
            },
        }

    @property
    def raw(self) -> dict[str, Any]:
        """The tables of the model's file, as a copy that is safe to edit."""
        raw = _plain(self._tables)
        header = raw.setdefault("model", {})
        header.update(variant=self.variant.value, K=self.K)
        for key, default in (("name", "unnamed"), ("N_default", 5000), ("d", 1)):
            if getattr(self, key) != default:
                header[key] = getattr(self, key)
        raw.setdefault("prior", {})[self.prior.key] = self.prior.matrix.tolist()
        for table, options in self._options().items():
            raw[table] = _plain(raw[table] | options)
        raw.pop("design", None)
        if self.design.names:
            raw["design"] = self.design.model_dump(exclude_defaults=True)
        for table, blocks in (("margins", self.margin_blocks()), ("copulas", self.copula_blocks())):
            place = {(b["i"], b.get("j", 0)): n for n, b in enumerate(raw.get(table, []))}
            if blocks:
                raw[table] = sorted(blocks, key=lambda b: place.get((b["i"], b.get("j", 0)), 0))
        if self.missingness:
            raw["missingness"] = self.missingness.to_table()
        elif raw.get("missingness", {}).get("mechanism") != "ignorable":
            raw.pop("missingness", None)
        # The model proper comes first, then settings and notes.
        order = ("model", "design", "prior", "margins", "copulas", *raw)
        return {key: raw[key] for key in order if key in raw}

    def table(self, name: str) -> dict[str, Any]:
        """A copy of one of the file's tables of settings or notes; empty if absent."""
        return _plain(self._tables.get(name, {}))

    def ice_config(self) -> dict[str, Any]:
        return self.table("ice")

    def sem_config(self) -> dict[str, Any]:
        return self.table("sem")

    def save(self, path: PathLike | None = None) -> Path:
        """Write the model with its source's comments; by default, to the file it was read from."""
        if path is None and self.path == Path("memory"):
            raise InputError("this model was not read from a file, so save needs a path")
        raw = self.raw
        raw["model"]["format_version"] = format_version(raw)
        write_toml(target := Path(path or self.path), raw, self._text)
        return target

    def __repr__(self) -> str:
        return f"PMCModel({self.name!r}, {self.variant.value}, K={self.K}, d={self.d})"


def checked_model(model: Any) -> PMCModel:
    if not isinstance(model, PMCModel):
        raise InputError(
            f"expected a PMCModel, not {type(model).__name__}: use PMCModel(path) or result.model"
        )
    return model
