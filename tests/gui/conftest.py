import os

import pytest

from tests.gui.driving import LAPTOP, Tab, chromium, find_browser, workbench

MODEL = """\
# The pump, idle and busy.
[model]
variant = "HMC-IN"
name = "pump"

[prior]
A = [[0.9, 0.1], [0.2, 0.8]]

[[margins]]
i = 0
dist = "norm"
params = { loc = 0.0, scale = 1.0 }

[[margins]]
i = 1
dist = "norm"
params = { loc = 4.0, scale = 1.0 }
"""


@pytest.fixture
def model_file(tmp_path):
    (path := tmp_path / "pump.toml").write_text(MODEL)
    return path


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One workbench for all tests. It starts on `model`, and keeps its uploads in `scratch`."""
    home, scratch = map(tmp_path_factory.mktemp, ("home", "scratch"))
    (home / "pump.toml").write_text(MODEL)
    (home / "secret.csv").write_text("y\n1\n")
    options = {"cwd": home, "env": os.environ | {"TMPDIR": str(scratch)}}
    with workbench("pump.toml", "--max-upload", 1, **options) as server:
        server.model, server.scratch = home / "pump.toml", scratch
        yield server
    assert list(scratch.iterdir()) == []
    assert sorted(path.name for path in home.iterdir()) == ["pump.toml", "secret.csv"]


@pytest.fixture(scope="module")
def browser():
    if not find_browser():
        absent = "no Chromium is on PATH or named by LATENTIA_BROWSER"
        if os.environ.get("LATENTIA_REQUIRE_BROWSER"):
            pytest.fail(absent)
        pytest.skip(f"the workbench's browser tests were left out: {absent}")
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser, server):
    server.model.write_text(MODEL)
    with browser.new_context(viewport=LAPTOP) as context:
        yield (tab := Tab(context, server.link))
    assert tab.faults == []
