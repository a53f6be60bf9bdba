"""Reading a TOML file, and writing new values into it without disturbing its comments."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from latentia._files import atomic_path
from latentia.exceptions import InputError

MAX_BYTES = 64 * 2**20


def read_toml(path: Path) -> tuple[dict[str, Any], str]:
    """The tables of a file, and its text."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a model file")
    try:
        text = content.decode("utf-8-sig")
        return tomllib.loads(text), text
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not a model file in UTF-8 TOML: {error}") from None


def write_toml(path: Path, tables: Mapping[str, Any], template: str) -> None:
    document = tomlkit.parse(template)
    _update(document, tables)
    with atomic_path(path) as scratch:
        scratch.write_text(tomlkit.dumps(document), encoding="utf-8", newline="")


def _update(node: Any, values: Mapping[str, Any]) -> None:
    for key in [key for key in node if key not in values]:
        del node[key]
    for key, value in values.items():
        if key not in node or not _update_within(node[key], value):
            node[key] = _item(key, value)


def _update_within(old: Any, new: Any) -> bool:
    """Bring `old` up to date piece by piece; False if it has to be replaced whole."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        _update(old, new)
        return True
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, value in enumerate(new):
            if not _update_within(old[index], value):
                old[index] = value
        return True
    return bool(old == new)


def _item(key: str, value: Any) -> Any:
    """A new value as one would write it by hand: parameters inline, a matrix row by row."""
    if isinstance(value, Mapping):
        table = (
            tomlkit.inline_table()
            if key in ("params", "location_effects", "scale_effects")
            else tomlkit.table()
        )
        _update(table, value)
        return table
    if isinstance(value, list) and value and all(isinstance(row, Mapping) for row in value):
        return tomlkit.items.AoT([_item("", row) for row in value])
    if key in ("A", "p", "lag") and isinstance(value, list):
        return tomlkit.array(str(value)).multiline(True)
    return value
