"""`latentia subjects`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import latentia
from latentia._checkpoints import finished
from latentia._files import check_outputs
from latentia.cli.cluster import Scheduler
from latentia.cli.options import Report, names
from latentia.cli.output import as_json, check_figures, unused_path, write_figures, wrote
from latentia.cli.series import DataFile
from latentia.exceptions import InputError

Repeated = Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True, show_default=False)]


def _value(text: str) -> Any:
    """A number or a truth value where the text is one."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)


def _pairs(flag: str, items: Iterable[str]) -> dict[str, str]:
    pairs = {}
    for item in items:
        name, sign, value = (part.strip() for part in item.partition("="))
        if not (name and sign and value) or name in pairs:
            raise InputError(f"--{flag} takes NAME=VALUE, once for each name, not {item!r}")
        pairs[name] = value
    return pairs


def subjects(
    file: DataFile,
    /,
    *,
    model: Annotated[tuple[str, ...], Parameter(alias="-m")],
    subject: str = "subject",
    column: Annotated[Repeated, Parameter(alias="-c")] = (),
    codes: Repeated = (),
    missed: Repeated = (),
    order: Repeated = (),
    fix: Repeated = (),
    shared: Repeated = (),
    by: Repeated = (),
    covariate: Repeated = (),
    full: bool = False,
    range: Repeated = (),
    option: Repeated = (),
    check: bool = False,
    out: Annotated[Path | None, Parameter(alias="-o")] = None,
    trials: Path | None = None,
    plot: Path | None = None,
    report: Report = None,
    json: bool = False,
    json_file: Annotated[Path | None, Parameter(show=False)] = None,
    seed: int = 0,
    jobs: int = -1,
    scheduler: Scheduler = None,
    checkpoint: Path | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
) -> None:
    """Fit behavioural models to a table of trials from many subjects, and compare them.

    Args:
        model: A model, such as rw1a1b, hybrid_mbmf, pt or ddm4; repeat it to compare several.
        subject: The column that names the subject.
        column: ROLE=COLUMN, where the table's name differs from the model's, as in choices=key or
            block=pair. Several columns, or numbers, go with commas: gamble=gain,loss.
        codes: ROLE=FIRST,SECOND: how the table writes the options, as in choices=left,right.
        missed: A code for a missed response, besides an empty cell.
        order: The column that orders a subject's trials; by default, the rows do.
        fix: PARAMETER=VALUE, for one that is not fitted.
        shared: A parameter with one value for all subjects.
        by: PARAMETER=COLUMN, for one that differs by condition.
        covariate: A subject-level column on which all group means depend; or PARAMETER=COLUMNS.
        full: Fit the correlations between parameters.
        range: PARAMETER=LOW,HIGH: other bounds.
        option: NAME=VALUE, for an option of the model.
        check: Also show the posterior predictive check.
        out: The CSV of each subject's estimates. By default, NAME_subjects.csv.
        trials: Write the table, with the best model's values on each trial, to this CSV.
        plot: Draw the estimates, or the comparison, in this file (PNG, SVG or PDF).
        json: Print the summary as JSON; or write it, if a name ending in .json follows.
        seed: Fixes the integration nodes and the draws.
        jobs: How many threads to use; -1 is one for each core.
        checkpoint: Keep the progress in this file, and resume from it if it exists.
        sep: The separator, where it cannot be told: a character, tab or space.
        decimal: The decimal mark, where it cannot be told.
        encoding: The file's text encoding, such as cp1252 or utf-16.
        sheet: The sheet of an xlsx workbook, where several hold data.
    """
    out = out or unused_path(file, "subjects")
    check_outputs([out, trials, plot, report, json_file, checkpoint], [file])
    check_figures(plot, report)
    covariates: Any = covariate
    if any("=" in item for item in covariate):
        covariates = {name: names(text) for name, text in _pairs("covariate", covariate).items()}
    table = latentia.io.read_table(
        file, by=subject, sep=sep, decimal=decimal, encoding=encoding, sheet=sheet
    )
    found = latentia.fit_subjects(
        table,
        list(model) if len(model) > 1 else model[0],
        subject=subject,
        columns={
            role: [text] if text in table else [n if n in table else _value(n) for n in names(text)]
            for role, text in _pairs("column", column).items()
        },
        codes={role: names(text) for role, text in _pairs("codes", codes).items()},
        missed=missed,
        order=order or None,
        fixed={name: _value(text) for name, text in _pairs("fix", fix).items()},
        shared=shared,
        by=_pairs("by", by),
        covariates=covariates,
        covariance="full" if full else "diagonal",
        ranges={name: names(text) for name, text in _pairs("range", range).items()},
        options={name: _value(text) for name, text in _pairs("option", option).items()},
        seed=seed,
        n_jobs=jobs,
        checkpoint=checkpoint,
    )
    best = getattr(found, "best", found)
    latentia.io.write_table(found.subjects if best is found else found.estimates(), out)
    if trials:
        values = best.trials.rename(columns=lambda name: f"{name}_model" if name in table else name)
        latentia.io.write_table(table.join(values).reset_index(drop=True), trials)
    write_figures(found, plot, report)
    text = as_json(found.to_dict(check), json_file) if json or json_file else ""
    print(text if json else found.summary(check))
    wrote(out, trials, plot, report, json_file, aside=json)
    finished(found)
