import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import latentia
from tests.oracles.groups import learning_study

HELP = "--subject id -c choices=key -c rewards=won --codes choices=1,2 --missed -1"


@pytest.fixture
def table(run):
    choices, rewards = learning_study(0, 8)
    who, block, _ = np.indices(choices.shape).reshape(3, -1)
    table = pd.DataFrame(
        {"id": [f"00{n}" for n in who], "block": block, "key": choices.ravel() + 1}
    )
    table = table.assign(won=rewards.ravel() / 2, group=np.where(who % 2, "patient", "control"))
    table.loc[5, "key"] = -1
    table.to_csv("study.csv", index=False, sep=";", decimal=",")
    return table


def test_the_command_gives_the_librarys_fit(run, table):
    status, out, _ = run(
        f"subjects study.csv -m rw1a1b {HELP} --covariate alpha=group --check --trials t.csv"
    )
    found = latentia.fit_subjects(
        table, "rw1a1b", subject="id", columns={"choices": "key", "rewards": "won"},
        codes={"choices": [1, 2]}, missed=-1, covariates={"alpha": "group"},
    )  # fmt: skip
    assert status == 0
    assert found.summary(check=True) in out
    written = pd.read_csv("study_subjects.csv", dtype={"id": str}).set_index("id")
    pd.testing.assert_frame_equal(written, found.subjects)
    assert pd.read_csv("t.csv")["PE"].to_numpy() == pytest.approx(found.trials["PE"], nan_ok=True)


def test_several_models_are_compared(run, table):
    status, out, _ = run(
        f"subjects study.csv -m rw1a1b -m rw2a1b {HELP} --fix beta=8 --json --plot p.png"
    )
    assert status == 0
    assert sum(row["frequency"] for row in json.loads(out)["comparison"]) == pytest.approx(1)
    assert len(pd.read_csv("study_subjects.csv")) == 16
    assert Path("p.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--fix beta", "NAME=VALUE"),
        ("--fix beta=high", "must be a number"),
        ("--range beta=0", "pair"),
        ("-o study.csv", "also an input"),
        ("-c block=pairs", "no column 'pairs'"),
    ],
)
def test_errors_are_one_line(run, table, more, message):
    status, _, error = run(f"subjects study.csv -m rw1a1b {HELP} {more}")
    assert (status, error.count("\n")) == (1, 1)
    assert message in error
