"""From the tables of a model file to validated values."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from latentia._validation import suggestion, validated
from latentia.copulas import CopulaVirt, family_named
from latentia.exceptions import InputError
from latentia.margins import Margin, make_margin, margin_family
from latentia.pmc.missingness import parse_missingness
from latentia.pmc.prior import JointLaw, Prior, Transitions
from latentia.pmc.variant import Variant

FORMAT_VERSION = 1
MAX_STATES = 256

logger = logging.getLogger("latentia")
Probability = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def _refuse_misspelt(keys: Any, known: Any) -> None:
    """Keys of the user's own are kept, unless one looks like a slip for a key that is absent."""
    absent = [key for key in known if key not in keys]
    for key in keys:
        if key not in known and (hint := suggestion(key, absent, cutoff=0.8)):
            raise InputError(f"unknown key {key!r}{hint}")


class _Table(BaseModel):
    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _spelling(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            _refuse_misspelt(values, cls.model_fields)
        return values


class _Header(_Table):
    variant: Variant
    name: str = "unnamed"
    K: int = Field(2, ge=1, le=MAX_STATES)
    N_default: int = Field(5000, ge=1)
    d: int = Field(1, ge=1)
    margin_structure: Literal["state", "pair"] | None = None
    format_version: int = Field(FORMAT_VERSION, ge=1)


class _PriorTable(_Table):
    A: list[list[Probability]] | None = None
    p: list[list[Probability]] | None = None


class _MarginBlock(_Table):
    i: int
    j: int | None = None
    dist: str
    params: dict[str, Any] = {}
    candidates: list[str] | None = Field(None, min_length=1)


class _CopulaBlock(_Table):
    i: int
    j: int
    name: str
    tau: float


class _Reading(BaseModel):
    missing: list[str] = []
    by: str | None = None
    time: list[str] = []
    dayfirst: bool | None = None


class _Fit(BaseModel):
    columns: list[str] = []
    reading: _Reading = _Reading()


class _File(_Table):
    model: _Header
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
    return kind(matrix)


def _margin(block: _MarginBlock, d: int) -> Margin:
    with _at(_label(block.i, block.j)):
        margin = make_margin(block.dist, block.params)
        if margin.d != d or (margin.is_multivariate and d == 1):
            needed = f"multivariate_normal margins of {d} channels" if d > 1 else "univariate laws"
            raise InputError(f"[model] has d = {d}, which needs {needed}")
        for name in block.candidates or ():
            margin_family(name)
    return margin


def _margins(blocks: list[_MarginBlock], header: _Header) -> tuple[list[Margin], bool]:
    k, paired = header.K, blocks[0].j is not None
    margins = [_margin(block, header.d) for block in _in_order(blocks, k, paired)]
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


def _copula(block: _CopulaBlock) -> CopulaVirt:
    with _at(_label(block.i, block.j)):
        family, given = family_named(block.name), block.model_extra or {}
        _refuse_misspelt(given.keys() - {"delta", "delta6", "delta8", "psi"}, family.extras)
        return family(block.tau, **{key: given[key] for key in family.extras if key in given})


def parse_model(raw: Mapping[str, Any], source: str) -> dict[str, Any]:
    """The attributes of the `PMCModel` that these tables describe."""
    header = raw.get("model")
    version = header.get("format_version") if isinstance(header, Mapping) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{source} has format version {version}; upgrade latentia to read it")
    file = validated(_File, raw, source)
    header, copulas = file.model, []
    if header.d > 1 and header.variant.uses_copula:
        raise InputError(f"{source}: {header.variant.value} takes one channel, not d = {header.d}")
    with _at(f"{source}: [prior]"):
        prior = _prior(file.prior, header)
    with _at(f"{source}: [[margins]]"):
        margins, paired = _margins(file.margins, header)
    with _at(f"{source}: [[copulas]]"):
        if header.variant.uses_copula:
            copulas = [_copula(block) for block in _in_order(file.copulas, header.K, True)]
        elif file.copulas:
            logger.warning("%s has no copulas; its [[copulas]] are ignored.", header.variant.value)
    with _at(f"{source}: [missingness]"):
        missingness = parse_missingness(file.missingness, header.K)
    return {
        "variant": header.variant,
        "name": header.name,
        "N_default": header.N_default,
        "prior": prior,
        "margins": tuple(margins),
        "pair_margins": paired,
        "copulas": tuple(copulas),
        "missingness": missingness,
    }
