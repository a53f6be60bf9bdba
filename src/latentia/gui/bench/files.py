"""Opening files, and choosing a table's columns."""

import io
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex
from PIL import Image

import latentia
from latentia.exceptions import CSVLoadError, InputError
from latentia.gui.bench.script import Script, call, literal
from latentia.plots.style import state_colours

OF_FILE = ["_file", "_script", "table", "image"]
OF_DATA = [*OF_FILE, "_choice", "frame", "sequences", "data", "covariates", "labels", "truth"]
OF_DATA += ["_notes", "_reversed"]
_PREVIEW_ROWS, _PREVIEW_COLUMNS, _PREVIEW_PIXELS, _MOST_LABELS = 100, 60, 1000, 20_000
_READING = ("time", "by", "missing", "dayfirst")
_TIME = re.compile(r"date|time|quarter|month", re.IGNORECASE)


def _column(values: pd.Series) -> dict[str, Any]:
    numeric, shown = values.dtype.kind in "iuf", values.iloc[:_PREVIEW_ROWS]
    if numeric and values.count():
        about = f"{values.min():.6g} to {values.max():.6g}"
    elif len(shown) < len(values) and shown.is_unique:  # times or labels, not worth counting
        about = f"{values.iloc[0]} … {values.iloc[-1]}"
    else:
        about = f"{values.nunique():,} distinct"
    holes = int(values.isna().sum())
    cells = shown.map("{:.10g}".format if values.dtype.kind == "f" else str)
    return {
        "name": values.name,
        "about": about + f", {holes:,} missing" * bool(holes),
        "cells": cells.mask(shown.isna(), "").tolist(),
    }


def _guess(table: pd.DataFrame, path: str, reading: dict, saved: dict) -> dict[str, Any]:
    """The columns that a saved fit used, or else those that the commands would take."""
    times = [name for name in table.select_dtypes(exclude="number") if _TIME.search(name)]
    is_pair = [name.casefold() for name in times[:2]] == ["date", "time"]
    rest = [name for name in table if name not in times[: 1 + is_pair]]
    guess: dict[str, Any] = {"time": times[: 1 + is_pair], "columns": rest * (len(rest) == 1)}
    known = {key: value for key, value in saved.get("reading", {}).items() if key in _READING}
    used = {*saved.get("columns", ()), *known.get("time", ()), known.get("by")} - {None}
    if saved.get("columns") and used <= set(table):
        return guess | {"columns": saved["columns"], **known}
    if guess["columns"]:
        return guess
    with suppress(CSVLoadError):  # several may be plausible, and then the user picks
        frame, truth = latentia.io.read_with_states(
            path, "X" if "X" in table else None, words=True, **reading
        )
        guess |= {"columns": list(frame), "truth": None if truth is None else "X"}
    return guess


def _thumbnail(image: Any) -> bytes:
    low, high = np.nanmin(image), np.nanmax(image)
    grey = np.nan_to_num((image - low) / ((high - low) or 1), nan=1) * 255
    picture, file = Image.fromarray(grey.astype(np.uint8)), io.BytesIO()
    picture.thumbnail((_PREVIEW_PIXELS, _PREVIEW_PIXELS))
    picture.save(file, "png")
    return file.getvalue()


def read_table(script: Script, path: str, reading: dict, saved: dict) -> None:
    reading = {key: value for key, value in reading.items() if value}
    script.run("table = " + call("latentia.read_table", literal(path), **reading))
    table = script["table"]
    script.show(
        file={
            "kind": "table",
            "path": path,
            "reading": reading,
            "about": f"{len(table):,} rows, {table.shape[1]:,} columns",
            "names": list(table),
            "preview": [_column(table[name]) for name in table.columns[:_PREVIEW_COLUMNS]],
            "guess": _guess(table, path, reading, saved),
        }
    )


def open_table(script: Script, path: str, reading: dict, saved: dict) -> None:
    """`saved` is the `[fit]` table of the editor's model."""
    script.keep()
    read_table(script, path, reading, saved)


def open_image(script: Script, path: str, gray: bool) -> None:
    script.keep()
    script.run(f"image = latentia.images.load_{'grayscale' if gray else 'image'}({literal(path)})")
    height, width, *colours = (image := script["image"]).shape
    about = f"{width:,} × {height:,} pixels, {'colour' if colours else 'grey'}"
    picture = _thumbnail(image)
    script.show(
        file={"kind": "image", "path": path, "about": about, "picture": picture, "gray": gray}
    )


def open_labels(script: Script, path: str) -> None:
    script.run(f"truth = latentia.images.load_labels({literal(path)})")
    if (own := script["truth"].shape) != (wanted := script["image"].shape[:2]):
        sizes = ["{} rows of {} pixels".format(*shape) for shape in (own, wanted)]
        raise InputError(f"{path} has {sizes[0]}, but the image has {sizes[1]}")
    score(script)


def reset(script: Script) -> None:
    script.keep()


def reader(script: Script, function: str, choice: dict[str, Any]) -> str:
    """The call that reads the chosen columns."""
    states = list(dict.fromkeys(filter(None, [choice["labels"], choice["truth"]])))
    return call(
        f"latentia.io.{function}",
        literal(script["_file"]["path"]),
        literal(choice["columns"]),
        **{key: choice[key] for key in _READING},
        beside=choice["covariates"] + states,
        text=states,
        words=True,
        **script["_file"]["reading"],
    )


def remembered(script: Script) -> dict[str, Any]:
    """What a saved fit keeps, to read other files in the same way."""
    return {key: script["_choice"][key] for key in _READING}


def choose(script: Script, choice: dict[str, Any]) -> None:
    """Read the chosen columns as `data`, unless that is done. It ends the earlier results."""
    if script["_choice"] == choice:
        return
    if not choice["columns"]:
        raise InputError("Choose a column of data.")
    script.keep(OF_FILE)
    by, reading = choice["by"], "frame = " + reader(script, "read_series", choice)
    script.run(reading, replacing="columns")
    frame = script["frame"]
    reverse = latentia.io.is_newest_first(frame, bool(by))
    beside = frame.shape[1] - len(choice["columns"]) - bool(by)

    def each(part: str, suffix: str) -> str:
        suffix += ".reset_index(drop=True).rename_axis('row')" * bool(by and not choice["time"])
        return f"[own{suffix} for own in {part}]" if by and suffix else part + suffix

    sides = [key for key in ("covariates", "labels", "truth") if choice[key]]
    script.run(
        "frame = frame[::-1]  # the newest row came first" * reverse,
        "sequences = "
        + call("latentia.io.Sequences", "frame", grouped=bool(by), regular=True, beside=beside),
        "data = " + each("sequences.data", ""),
        *(f"{key} = " + each("sequences.sides", f"[{literal(choice[key])}]") for key in sides),
    )
    *earlier, (_, first), (_, second) = script["_script"]
    script.show(script=[*earlier, ("columns", f"{first}\n{second}")], choice=choice)
    notes = ["The newest row comes first, so the file is read from the bottom up."] * reverse
    script.show(notes=[*notes, *script["sequences"].notes], reversed=reverse)
    show_series(script)


def joined(parts: Any) -> Any:
    return pd.concat(parts) if isinstance(parts, list) else parts


def whole(script: Script, name: str) -> str:
    """Source for a variable's sequences, end to end."""
    return f"pd.concat({name})" if isinstance(script[name], list) else name


def of_individual(script: Script, title: str) -> str:
    """The title of an analysis; in a population, after the name of whom it concerns."""
    return f"{script['_individual']}: {title}" if "_individual" in script else title


def _axis(rows: pd.DataFrame, grouped: bool) -> dict[str, Any]:
    """Where the rows go: at their times or numbers, or else in turn."""
    index, turns = rows.index, np.arange(len(rows), dtype=float)
    if grouped:
        return {"x": turns, "title": "row, with the sequences end to end"}
    if index.dtype.kind in "iufM" and index.is_monotonic_increasing and index[0] != index[-1]:
        dated = index.dtype.kind == "M"
        x = index.tz_localize(None).as_unit("ms").asi8 if dated else index.to_numpy()
        return {"x": x.astype(float), "title": index.name, "dated": dated}
    if len(rows) > _MOST_LABELS:
        return {"x": turns, "title": "row"}
    return {"x": turns, "title": index.name, "labels": list(map(str, index))}


def show_series(script: Script, marks: dict[str, Any] | None = None) -> None:
    """Give the chart its arrays. `marks` holds rows and (rows, channels) values, by name."""
    data, fitted = script["data"], script["chains"]
    rows, by = joined(data), script["_choice"]["by"]
    channels = []
    for name, column in rows.items():
        words = list(map(str, column.cat.categories)) if column.dtype == "category" else []
        values = column.cat.codes.where(column.notna()) if words else column
        channels.append({"name": name, "values": values.to_numpy(float), "words": words})
    series = _axis(rows, bool(by)) | {
        "channels": channels,
        "groups": list(script["frame"][by].unique()) if by else [],
        "starts": np.cumsum([len(own) for own in data[:-1]]) if by else [],
        "notes": script["_notes"],
        "holes": int(rows.isna().sum().sum()),
        "marks": (script["_series"] or {}).get("marks", {}) | (marks or {}),
    }
    if fitted:
        model = fitted[0].model
        series["probs"] = np.concatenate([chain.probs for chain in fitted], dtype=np.float32)
        series["states"] = list(model.names) or [f"state {i}" for i in range(model.K)]
        series["colours"] = list(map(to_hex, state_colours(model.K)))
    script.show(series=series)


def score(script: Script) -> None:
    """Compare the states with the true ones, if both are there."""
    if "states" in script and "truth" in script:
        pair = "truth, states"
        if "data" in script:
            truth = whole(script, "truth")
            script.run(f"known = {truth}.notna().to_numpy()")
            pair = f"{truth}.to_numpy()[known], states[known]"
        script.run(f"error_rate = latentia.pmc.error_rate({pair})")
        script.say("Against the true states", f"Error rate: {script['error_rate']:.2%}")
