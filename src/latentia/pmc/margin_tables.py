"""Margins to and from the `[[margins]]` blocks of a model file."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from latentia._validation import suggestion
from latentia.exceptions import InputError
from latentia.margins import Joined, Margin, make_margin
from latentia.margins.layers import Layers
from latentia.pmc.design import Design

Finite = Annotated[float, Field(allow_inf_nan=False)]
Probability = Annotated[float, Field(ge=0, allow_inf_nan=False)]


def refuse_misspelt(keys: Any, known: Any) -> None:
    """Keys of the user's own are kept, unless one looks like a slip for a key that is absent."""
    absent = [key for key in known if key not in keys]
    for key in keys:
        if key not in known and (hint := suggestion(key, absent, cutoff=0.8)):
            raise InputError(f"unknown key {key!r}{hint}")


class Table(BaseModel):
    model_config = ConfigDict(extra="allow")

    @model_validator(mode="before")
    @classmethod
    def _spelling(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            refuse_misspelt(values, cls.model_fields)
        return values


class Law(Table):
    dist: str
    params: dict[str, Any] = {}
    fixed_params: list[str] = []
    location_effects: dict[str, Finite] = {}
    scale_effects: dict[str, Finite] = {}
    resolution: Annotated[Finite, Field(gt=0)] | None = None
    resolution_offset: Finite = 0.0
    atoms: list[tuple[Finite, Probability]] = []
    channels: list["Law"] = []


def _joined(block: Law, design: Design) -> Joined:
    law = Joined([law_from(channel, design) for channel in block.channels])
    if not law.laws or any(each.is_multivariate for each in law.laws):
        raise InputError("a joined law needs a block of channels for each of its channels")
    if block.model_fields_set & Law.model_fields.keys() - {"dist", "params", "channels"}:
        raise InputError("a joined law takes a correlation; all else belongs to its channels")
    size, given = len(law.linked), block.params.get("correlation", law.params["correlation"])
    if not size:
        return law
    try:
        matrix = make_margin("multivariate_normal", {"mean": [0] * size, "cov": given}).cov  # type: ignore[attr-defined]
    except InputError:
        matrix = np.zeros((1, 1))
    if np.abs(matrix.diagonal() - 1).max() > 1e-9 or np.linalg.eigvalsh(matrix)[0] < 1e-13:
        raise InputError(
            f"correlation must be a positive definite {size}×{size} correlation matrix"
        )
    return Joined(law.laws, matrix)


def law_from(block: Law, design: Design) -> Margin:
    if block.dist == Joined.dist_name:
        return _joined(block, design)
    law = Layers(
        make_margin(block.dist, block.params),
        block.fixed_params,
        design.effects(block.location_effects),
        design.effects(block.scale_effects),
        block.resolution or 0.0,
        block.resolution_offset,
        block.atoms,
    ).law()
    if block.channels or (law.core.is_multivariate and law is not law.core):
        raise InputError('to treat channels one by one, use dist = "joined"')
    return law


def table_of(law: Margin, design: Design) -> dict[str, Any]:
    layers = Layers.of(law)
    extras = {
        "fixed_params": layers.held,
        "location_effects": design.table_of(layers.location),
        "scale_effects": design.table_of(layers.scale),
        "resolution": layers.resolution,
        "resolution_offset": layers.offset,
        "atoms": layers.atoms,
    }
    table = {"dist": law.dist_name, "params": law.params} | {k: v for k, v in extras.items() if v}
    if isinstance(law, Joined):
        table["channels"] = [table_of(channel, design) for channel in law.laws]
    return table
