"""However a model file was edited or damaged, opening it gives a model or a `LatentiaError`."""

import contextlib
import copy
import datetime
import math
import tomllib
from pathlib import Path

import numpy as np
import pytest
import tomlkit
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import latentia
from latentia import pmc
from latentia.exceptions import InputError, LatentiaError
from tests.oracles import models

STORED = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("stored/*.toml"))}
FILES = {name: tomllib.loads(path.read_text("utf-8")) for name, path in STORED.items()}
FILES["fit_v2"]["fit"] |= {key: FILES["fit_v2"]["fit"][key][:1] for key in ("errors", "candidates")}
FILES |= {kind: models.example(kind) for kind in models.KINDS}
ABSENT = "no such key"
ODD = [
    ABSENT,
    0,
    -1,
    3,
    10**7,
    0.5,
    1e100,
    math.nan,
    math.inf,
    "x",
    True,
    datetime.date(2024, 1, 1),
]
ODD += [[], [[]], [1.5], ["x"], {}, {"x": 1}]
ROWS = np.array([0.1, 1.2, 2.0])
# Each example overwrites the one scratch file.
FUZZ = settings(suppress_health_check=list(HealthCheck))


def places(node, above=()):
    """The keys that lead to each value, through the first two entries of a list."""
    keys = node if isinstance(node, dict) else range(len(node[:2])) if type(node) is list else ()
    for key in keys:
        yield (*above, key)
        yield from places(node[key], (*above, key))


def edits(names, table=None):
    def of(name):
        own = [place for place in places(FILES[name]) if table in (None, place[0])]
        return st.tuples(st.just(name), st.sampled_from(own), st.sampled_from(ODD))

    return st.one_of(*map(of, names))


def edited(folder, name, place, value):
    node = tables = copy.deepcopy(FILES[name])
    for key in place[:-1]:
        node = node[key]
    if value == ABSENT:
        del node[place[-1]]
    else:
        node[place[-1]] = value
    # Inline tables, since a list may now hold tables among other values.
    lines = (f"{key} = {inline(own)}\n" for key, own in tables.items())
    (path := folder / "edited.toml").write_text("".join(lines), "utf-8")
    return path


def inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {inline(own)}' for key, own in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline, value))}]"
    return tomlkit.item(value).as_string()


def check_opens_soundly(path):
    try:
        model = (result := latentia.load(path)).model
    except LatentiaError as error:
        assert str(path) in str(error)  # noqa: PT017
        return
    assert f"{model.K} state" in result.summary()
    np.testing.assert_allclose(model.transition_A.sum(axis=1), 1, atol=1e-4)
    assert repr(pmc.PMCModel.from_dict(model.raw).margins) == repr(model.margins)
    if not model.design.names:
        with contextlib.suppress(LatentiaError):
            rows = ROWS if model.d == 1 else np.outer(ROWS, np.ones(model.d))
            np.testing.assert_allclose(pmc.classify(model, rows)[1].sum(axis=1), 1)


@pytest.mark.parametrize("name", FILES)
def test_an_edit_that_changes_nothing_opens(tmp_path, name):
    path = edited(tmp_path, name, ("model", "K"), 2)
    assert latentia.load(path).model.raw["margins"] == FILES[name]["margins"]


@settings(FUZZ, max_examples=300)
@given(edits(FILES))
@example(("fit_v1", ("fit", "n_obs"), -1))
@example(("fit_v2", ("fit", "errors", 0, "upper"), ABSENT))
@example(("fit_v2", ("fit", "errors", 0, "se"), -1))
def test_an_edited_model(tmp_path, edit):
    check_opens_soundly(edited(tmp_path, *edit))


@settings(FUZZ, max_examples=100)
@given(st.sampled_from([*STORED]), st.integers(0, 9999), st.integers(0, 40), st.binary(max_size=2))
def test_damaged_bytes(tmp_path, name, place, length, patch):
    content = STORED[name].read_bytes()
    at = place * 7919 % len(content)
    (path := tmp_path / "damaged.toml").write_bytes(content[:at] + patch + content[at + length :])
    check_opens_soundly(path)


@settings(FUZZ, max_examples=100)
@given(edits(["stream_v1"], "stream"))
def test_an_edited_stream(tmp_path, edit):
    with contextlib.suppress(LatentiaError):
        stream = pmc.Stream.load(edited(tmp_path, *edit))
        assert stream.update(1.0).state_probs.sum() == pytest.approx(1)
        assert not math.isnan(stream.log_lik)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("log_lik",), math.nan),
        (("last",), ABSENT),
        (("opening", "log_probs", 0), 3),
        (("opening", "masses", 0), math.nan),
        (("grid", "lines", 0, "size"), 10**7),
        (("grid", "lines", 0), ABSENT),
    ],
)
def test_a_stream_does_not_resume_from_nonsense(tmp_path, place, value):
    with pytest.raises(InputError, match=r"\[stream\]"):
        pmc.Stream.load(edited(tmp_path, "stream_v1", ("stream", *place), value))


@settings(FUZZ, max_examples=60)
@given(edits(["population_v1"], "population"))
@example(("population_v1", ("population",), 3))
def test_an_edited_population(tmp_path, edit):
    with contextlib.suppress(LatentiaError):
        population = latentia.population.load(edited(tmp_path, *edit))
        np.testing.assert_allclose(population.model.transition_A.sum(axis=1), 1)
