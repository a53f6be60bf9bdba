"""From the tables of a model file to validated values."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from latentia._validation import validated
from latentia.copulas import family_named
from latentia.exceptions import InputError
from latentia.margins import Joined, Margin, Univariate, margin_family
from latentia.pmc.channels.lag import Lag
from latentia.pmc.compatibility import require_compatible
from latentia.pmc.design import NO_DESIGN, Design
from latentia.pmc.drivers import Drivers
from latentia.pmc.margin_tables import Finite, Law, Probability, Table, law_from, refuse_misspelt
from latentia.pmc.missingness import parse_missingness
from latentia.pmc.prior import JointLaw, Prior, Transitions
from latentia.pmc.variant import Variant

FORMAT_VERSION = 2
MAX_STATES = 256
MAX_PHASES = 30

logger = logging.getLogger("latentia")


class _Header(Table):
    variant: Variant
    name: str = "unnamed"
    K: int = Field(2, ge=1, le=MAX_STATES)
    N_default: int = Field(5000, ge=1)
    d: int = Field(1, ge=1)
    margin_structure: Literal["state", "pair"] | None = None
    state_names: list[str] = []
    shared_effects: bool = False
    format_version: int = Field(FORMAT_VERSION, ge=1)


class _PriorTable(Table):
    A: list[list[Probability]] | None = None
    p: list[list[Probability]] | None = None
    initial: list[Probability] | None = None
    held: list[tuple[int, int]] = []
    phases: list[Annotated[int, Field(ge=1, le=MAX_PHASES)]] = []
    effects: dict[str, list[list[Finite]]] = {}


class _MarginBlock(Law):
    i: int
    j: int | None = None
    candidates: list[str] | None = Field(None, min_length=1)


class _CopulaBlock(Table):
    i: int
    j: int
    name: str
    tau: float | None = None
    lag: list[list[Finite]] | None = None
    held: bool = False


class _Reading(BaseModel):
    missing: list[str] = []
    by: str | None = None
    time: list[str] = []
    dayfirst: bool | None = None


class _Fit(BaseModel):
    columns: list[str] = []
    reading: _Reading = _Reading()


class _File(Table):
    model: _Header
    design: Design = NO_DESIGN
    prior: _PriorTable
    margins: list[_MarginBlock] = Field(min_length=1)
    copulas: list[_CopulaBlock] = []
    missingness: dict[str, Any] | None = None
    ice: dict[str, Any] = {}
    sem: dict[str, Any] = {}
    fit: _Fit = _Fit()


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None


def _in_order(blocks: Sequence[Any], k: int, paired: bool) -> list[Any]:
    """The blocks sorted by their indices, of which each must occur once."""
    wanted = list(itertools.product(range(k), range(k) if paired else [None]))
    by_index: dict[tuple[int, int | None], Any] = {}
    for block in blocks:
        if (block.j is not None) != paired:
            raise InputError("either every block has a j, or none has")
        if not (0 <= block.i < k and 0 <= (block.j or 0) < k):
            raise InputError(f"{_label(block.i, block.j)} is out of range for K = {k}")
        if by_index.setdefault((block.i, block.j), block) is not block:
            raise InputError(f"{_label(block.i, block.j)} occurs twice")
    if absent := [index for index in wanted if index not in by_index]:
        raise InputError(f"{len(wanted)} blocks are needed; {_label(*absent[0])} is absent")
    return [by_index[index] for index in wanted]


def _label(i: int, j: int | None) -> str:
    return f"i = {i}" if j is None else f"i = {i}, j = {j}"


def _prior(table: _PriorTable, header: _Header) -> Prior:
    kind = Transitions if header.variant.has_markov_prior else JointLaw
    rows, k = getattr(table, kind.key), header.K
    if rows is None or len(rows) != k or any(len(row) != k for row in rows):
        raise InputError(f"{header.variant.value} with K = {k} needs a {k}×{k} matrix {kind.key}")
    matrix = np.array(rows)
    for row, total in enumerate([matrix.sum()] if kind.tied else matrix.sum(axis=1)):
        if abs(total - 1) > 1.1e-5:
            what = "p" if kind.tied else f"row {row} of A"
            raise InputError(f"{what} sums to {total:.8g}, not 1")
    if kind.tied and np.abs(matrix - matrix.T).max() > 1e-6:
        logger.warning("The joint law p is not symmetric, so the chain is not reversible.")
    if kind.tied:
        if table.initial or table.held or table.phases or table.effects:
            raise InputError("initial, held, phases and effects belong to the HMC variants")
        return JointLaw(matrix)
    if table.initial and (len(table.initial) != k or abs(sum(table.initial) - 1) > 1.1e-5):
        raise InputError(f"initial must be {k} probabilities that sum to 1")
    if len(table.phases) not in (0, k) or sum(table.phases) > MAX_STATES:
        raise InputError(f"phases must be {k} numbers, of at most {MAX_STATES} in all")
    held = np.zeros((k, k), dtype=bool)
    for i, j in table.held:
        if not (0 <= i < k and 0 <= j < k):
            raise InputError(f"held names the entry {[i, j]}, but K = {k}")
        held[i, j] = True
    initial = np.array(table.initial) if table.initial else None
    return Transitions(matrix, initial, held if table.held else False)


def _margin(block: _MarginBlock, d: int, design: Design) -> Margin:
    with _at(_label(block.i, block.j)):
        margin = law_from(block, design)
        if margin.d != d or (margin.is_multivariate and d == 1):
            needed = (
                f"multivariate_normal or joined margins of {d} channels"
                if d > 1
                else "univariate laws"
            )
            raise InputError(f"[model] has d = {d}, which needs {needed}")
        if block.candidates and margin.dist_name == "multivariate_normal":
            logger.warning("The candidates of a multivariate_normal margin are ignored.")
            return margin
        for name in block.candidates or ():
            if not (isinstance(margin, Univariate) and issubclass(margin_family(name), Univariate)):
                raise InputError("candidates are for plain continuous laws of one channel")
    return margin


def _margins(
    blocks: list[_MarginBlock], header: _Header, design: Design
) -> tuple[list[Margin], bool]:
    k, paired = header.K, blocks[0].j is not None
    margins = [_margin(block, header.d, design) for block in _in_order(blocks, k, paired)]
    if paired and header.margin_structure == "state":
        for i, j in np.ndindex(k, k):
            if repr(margins[i * k + j]) != repr(margins[i * k]):
                logger.warning("With state margins, block %s gives way to j = 0.", _label(i, j))
        return margins[::k], False
    if not paired and header.margin_structure == "pair":
        raise InputError('margin_structure = "pair" needs a block for each i and j')
    if paired and not header.variant.allows_pair_margins:
        raise InputError(f"{header.variant.value} has one margin per state, with no j")
    return margins, paired


def _lag(block: _CopulaBlock, size: int) -> Lag:
    if block.name != Lag.name:
        raise InputError(f"several channels are linked by {Lag.name} or Prod, not {block.name}")
    if not block.lag or {len(block.lag), *map(len, block.lag)} != {size}:
        raise InputError(f"lag must be a {size}×{size} matrix")
    if np.linalg.norm(block.lag, 2) >= 1:
        raise InputError("the singular values of lag must be under 1")
    return Lag(np.array(block.lag))


def _copula(block: _CopulaBlock, margin: Margin) -> Any:
    with _at(_label(block.i, block.j)):
        if isinstance(margin, Joined) and block.name != "Prod":
            return _lag(block, len(margin.linked))
        if block.tau is None and block.name != "Prod":
            raise InputError("tau is missing")
        family, given = family_named(block.name), block.model_extra or {}
        refuse_misspelt(given.keys() - {"delta", "delta6", "delta8", "psi"}, family.extras)
        return family(block.tau, **{key: given[key] for key in family.extras if key in given})


def parse_model(raw: Mapping[str, Any], source: str) -> dict[str, Any]:
    """The attributes of the `PMCModel` that these tables describe."""
    header = raw.get("model")
    version = header.get("format_version") if isinstance(header, Mapping) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{source} has format version {version}; upgrade latentia to read it")
    file = validated(_File, raw, source)
    for name in ("population", "stream", "checkpoint"):
        if not isinstance(raw.get(name, {}), Mapping):
            raise InputError(f"{source}: {name} must be a table")
    header, copulas = file.model, []
    joined = file.margins[0].dist == Joined.dist_name
    if header.d > 1 and header.variant.uses_copula and not joined:
        raise InputError(
            f"{source}: {header.variant.value} takes one channel, not d = {header.d}, "
            "unless its margins are joined"
        )
    if (names := header.state_names) and not len(names) == len(set(names)) == header.K:
        raise InputError(f"{source}: state_names must be {header.K} distinct names")
    with _at(f"{source}: [prior]"):
        prior = _prior(file.prior, header)
        effects = file.design.effects(file.prior.effects, (header.K, header.K))
    with _at(f"{source}: [[margins]]"):
        margins, paired = _margins(file.margins, header, file.design)
    with _at(f"{source}: [[copulas]]"):
        if header.variant.uses_copula:
            copulas = [_copula(b, margins[0]) for b in _in_order(file.copulas, header.K, True)]
        elif file.copulas:
            logger.warning("%s has no copulas; its [[copulas]] are ignored.", header.variant.value)
    with _at(f"{source}: [missingness]"):
        missingness = parse_missingness(file.missingness, header.K)
    parts = {
        "variant": header.variant,
        "name": header.name,
        "N_default": header.N_default,
        "prior": prior,
        "margins": tuple(margins),
        "pair_margins": paired,
        "copulas": tuple(copulas),
        "missingness": missingness,
        "design": file.design,
        "shared_effects": header.shared_effects,
        "drivers": Drivers(effects, prior.matrix > 0) if effects.columns else None,
        "phases": tuple(file.prior.phases) if max(file.prior.phases, default=1) > 1 else (),
        "names": tuple(header.state_names),
        "held_pairs": frozenset(b.i * header.K + b.j for b in file.copulas if b.held and copulas),
    }
    with _at(source):
        require_compatible(SimpleNamespace(**parts))
    return parts


def format_version(raw: Mapping[str, Any]) -> int:
    """The earliest version that can hold these tables, so that older releases refuse no more."""
    first = {"variant", "A", "p", "i", "j", "dist", "params", "candidates", "name", "tau"}
    later = {"design", "state_names"}.union(
        *(kind.model_fields.keys() - first for kind in (_PriorTable, _MarginBlock, _CopulaBlock))
    )
    blocks = [raw, raw["model"], raw["prior"], *raw["margins"], *raw.get("copulas", [])]
    discrete = any(
        margin_family(b["dist"]).has_atoms for b in raw["margins"] if "channels" not in b
    )
    return 2 if discrete or any(later & block.keys() for block in blocks) else 1
