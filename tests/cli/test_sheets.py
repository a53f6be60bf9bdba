"""`--sheet`."""

import pandas as pd
import pytest

FIT = "-k 1 --margins norm --copulas none -c y -o out.csv"


@pytest.fixture
def book(run, rng):
    table = pd.DataFrame({"x": (x := rng.standard_normal(60)), "y": x + rng.standard_normal(60)})
    table.round(3).to_csv("clean.csv", index=False)
    with pd.ExcelWriter("book.xlsx") as writer:
        table[::2].to_excel(writer, sheet_name="Old", index=False)
        table.round(3).to_excel(writer, sheet_name="New", index=False)


@pytest.mark.usefixtures("book")
@pytest.mark.parametrize(
    "command", ["fit {}", "forecast {} --covariate x --future clean.csv --horizon 2"]
)
def test_a_named_sheet_gives_the_clean_result(run, command):
    status, _, errors = run(f"{command.format('book.xlsx')} {FIT}")
    assert (status, "one of ['Old', 'New']" in errors) == (1, True)
    clean = run(f"{command.format('clean.csv')} {FIT}")
    assert run(f"{command.format('book.xlsx')} --sheet new {FIT}")[:2] == (0, clean[1])
