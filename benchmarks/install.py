"""Install latentia as a stranger would, outside the checkout, and run the main job.

    python benchmarks/install.py [wheel] [git] [oldest] [-- PYTEST ARGUMENTS]

`wheel` also checks the archives' contents, the absence of the extras and a read-only install.
`git` installs the last commit. `oldest` pins every dependency at its declared floor, and runs the
tests. This needs a POSIX system, pip's package index and about 1 GB of temporary space. Under root,
the read-only runs are made as `nobody`, who must be able to run this Python.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
FIT = ["fit", "gdp.csv", "--column", "growth", "--time", "quarter"]
PYTHON_JOB = """
import latentia, pandas as pd
for name in latentia.__all__:
    getattr(latentia, name)
table = pd.read_csv("gdp.csv")
result = latentia.fit(table["growth"])
assert result.summary().startswith("2 states")
result.states, result.smoothed_probs, result.standard_errors(), result.check()
result.impute(), result.forecast(24), result.outliers(), result.plot()
"""
# What the main job leaves untouched: each of these loads a dependency or compiles in its own way.
OTHER_JOBS = """
import latentia, numpy as np, pandas as pd
table = pd.read_csv("gdp.csv")
table.to_parquet("gdp.parquet"), table.to_excel("gdp.xlsx", index=False)
for name in ("gdp.parquet", "gdp.xlsx"):
    assert np.allclose(latentia.io.read_series(name, ["growth"])["growth"], table["growth"])
latentia.images.save_segmentation("labels.png", np.eye(4, dtype=int))
assert (latentia.images.load_labels("labels.png") == np.eye(4)).all()
assert latentia.cognitive.rw1a1b_fit([0, 0], ["A", "B"], [1, 0]) > 0
"""


class Environment:
    """A new virtual environment, and an ordinary user of it."""

    def __init__(self, folder: Path, *requirements: Any) -> None:
        self.folder, self.user = folder, {}
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin/pip", "install", "--quiet", "--prefer-binary", *requirements]
        done = subprocess.run(pip, capture_output=True, text=True)
        require(done.returncode == 0, done.stderr)
        self.move("home")

    def move(self, name: str, writable_home: bool = True) -> None:
        """Go to an empty working folder that holds the example."""
        self.cwd = self.folder.with_name(f"{self.folder.name}-{name}")
        self.cwd.mkdir()
        self.cwd.chmod(0o777)
        (self.cwd / "gdp.csv").write_bytes((ROOT / "examples/us_gdp.csv").read_bytes())
        self.home = self.cwd if writable_home else self.folder / "no-home"

    def run(self, program: str, *arguments: Any, status: int = 0) -> str:
        command = [self.folder / "bin" / program, *arguments]
        variables = {"PATH": os.defpath, "HOME": str(self.home), "LANG": "C.UTF-8"}
        done = subprocess.run(
            command, cwd=self.cwd, env=variables, capture_output=True, text=True, **self.user
        )
        require(done.returncode == status, f"{command}\n{done.stdout}{done.stderr}")
        return done.stdout + done.stderr

    def fit(self) -> str:
        said = self.run("latentia", *FIT, "--plot", "regimes.png", "--save", "model.toml")
        require("2 states" in said and "Traceback" not in said, said)
        require((self.cwd / "regimes.png").read_bytes().startswith(b"\x89PNG"), "no figure")
        require("[prior]" in (self.cwd / "model.toml").read_text("utf-8"), "no model")
        return said

    def work(self, label: str) -> None:
        self.fit()
        self.run("python", "-c", PYTHON_JOB)
        self.run("python", "-c", OTHER_JOBS)
        print(f"ok: {label}", flush=True)

    @contextmanager
    def read_only(self) -> Iterator[None]:
        subprocess.run(["chmod", "-R", "a+rX,a-w", self.folder], check=True)
        is_root = os.geteuid() == 0  # and so can write anywhere
        self.user = {"user": "nobody", "group": 65534, "extra_groups": []} if is_root else {}
        try:
            yield
        finally:
            subprocess.run(["chmod", "-R", "u+w", self.folder], check=True)


def require(condition: Any, failure: str) -> None:
    if not condition:
        sys.exit(f"FAILED: {failure}")


def built(scratch: Path) -> Path:
    """The wheel, made from the sdist. Both hold every tracked source file, and nothing stray."""
    Environment(scratch / "builder", "build")
    build = [scratch / "builder/bin/python", "-m", "build", "--outdir", scratch, ROOT]
    done = subprocess.run(build, capture_output=True, text=True)
    require(done.returncode == 0, done.stdout + done.stderr)
    (wheel,), (sdist,) = scratch.glob("*.whl"), scratch.glob("*.tar.gz")
    tracked = set(subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines())
    sources = {name for name in tracked if name.startswith("src/")}
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    packed = {f"src/{name}" for name in names if ".dist-info/" not in name}
    require(packed == sources, f"the wheel differs from src/ by {sorted(packed ^ sources)}")
    require(any(name.endswith("/LICENSE") for name in names), "the wheel has no licence")
    with tarfile.open(sdist) as archive:
        shipped = {name.partition("/")[2] for name in archive.getnames()} - {"PKG-INFO"}
    require(shipped <= tracked, f"the sdist has stray files: {sorted(shipped - tracked)}")
    for path, count in ((wheel, len(names)), (sdist, len(shipped) + 1)):
        print(f"ok: {path.name}, {count} files, {path.stat().st_size / 1e3:,.0f} kB", flush=True)
    return wheel


def from_wheel(scratch: Path, _: list[str]) -> None:
    place = Environment(scratch / "env", built(scratch))
    place.work("from the wheel, without extras")
    # These fail on importing the extra, before they connect to anything or serve anything.
    for extra, command in {
        "cluster": ["latentia", *FIT, "--scheduler", "inproc://absent"],
        "gui": ["latentia", "gui"],
        "sklearn": ["python", "-c", "import latentia; latentia.RegimeModel"],
    }.items():
        said = place.run(*command, status=1)
        require(extra in said.splitlines()[-1] and "install" in said.splitlines()[-1], said)
    print("ok: each absent extra is named when it is needed", flush=True)
    with place.read_only():
        place.move("visitor")
        place.work("read-only")
        require(any(place.home.rglob("*.nbi")), "no kernel was cached in the user's folder")
        require("compiling" not in place.fit(), "the second run compiled again")
        place.move("homeless", writable_home=False)
        place.work("read-only, with no writable home")


def from_git(scratch: Path, _: list[str]) -> None:
    Environment(scratch / "env", f"git+{ROOT.as_uri()}").work("from the git URL")


def with_oldest(scratch: Path, pytest_arguments: list[str]) -> None:
    extras = PROJECT["optional-dependencies"]
    # NiceGUI needs more than the floors of pydantic and Jinja, so the workbench is left out.
    needs = [*PROJECT["dependencies"], *extras["cluster"], *extras["sklearn"]]
    pins = [need.replace(">=", "==") for need in needs]
    place = Environment(scratch / "env", ROOT, *pins, "hypothesis", "mpmath", "pytest")
    place.work(f"with {', '.join(pins)}")
    place.cwd = ROOT
    # Old releases use features that their own, newer dependencies have deprecated.
    options = ["-q", "-W", "ignore::DeprecationWarning", "--ignore", "tests/gui"]
    options += ["--ignore", "tests/docs/test_site.py"]  # MkDocs is not installed
    said = place.run("pytest", *options, *pytest_arguments)
    print(f"ok: {said.splitlines()[-1]}")


if __name__ == "__main__":
    checks = {"wheel": from_wheel, "git": from_git, "oldest": with_oldest}
    words = [*sys.argv[1:], "--"]
    chosen, rest = words[: words.index("--")], words[words.index("--") + 1 : -1]
    require(checks.keys() >= set(chosen), f"choose from {', '.join(checks)}")
    for name in chosen or checks:
        with tempfile.TemporaryDirectory() as folder:
            os.chmod(folder, 0o755)
            checks[name](Path(folder), rest)
