"""Numba's cache, in a copy of the package that is upgraded or has nowhere to write."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import latentia

SOURCE = "from latentia._numerics.compiled import formula, kernel\n"


@pytest.fixture
def package(tmp_path):
    root = tmp_path / "latentia"
    shutil.copytree(Path(latentia.__file__).parent, root, ignore=lambda *_: ["__pycache__"])
    (root / "_numerics/inner.py").write_text(f"{SOURCE}@formula\ndef inner(): return 1")
    (root / "_numerics/outer.py").write_text(
        f"{SOURCE}from .inner import inner\n@kernel\ndef outer(): return inner()"
    )
    return root


def run(package, **variables):
    code = "from latentia._numerics.outer import outer; print(outer(), end='')"
    settings = os.environ | {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": ""} | variables
    command = [sys.executable, "-B", "-c", code]
    return subprocess.run(command, env=settings, capture_output=True, text=True, check=True)


def test_an_upgrade_renews_a_kernel_whose_own_file_is_unchanged(package):
    assert run(package).stdout == "1"
    assert "compiling" not in run(package).stderr
    (package / "_numerics/inner.py").write_text(f"{SOURCE}@formula\ndef inner(): return 2")
    for file in package.rglob("*.py"):  # an installer writes every file again
        os.utime(file, (later := file.stat().st_mtime + 60, later))
    assert run(package).stdout == "2"


@pytest.mark.skipif(os.name != "posix", reason="the user's cache is found through HOME")
def test_kernels_run_where_no_cache_can_be_written(package):
    (blocked := package / "_numerics/__pycache__").touch()  # a file, where a folder is needed
    done = run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert done.stdout == "1"
    assert "NUMBA_CACHE_DIR" in done.stderr
