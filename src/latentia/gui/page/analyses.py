"""The left panel's second tab: what can be asked of a result."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nicegui import ui

from latentia.gui.page.widgets import Problem, action, box, choice, heading, hint, picker, whole

if TYPE_CHECKING:
    from latentia.gui.page.layout import Page

_TESTS = {
    "verdict": "Check the fit",
    "errors": "Standard errors",
    "states_test": "One more state?",
    "adequacy": "Test the margins",
    "gof": "Test the copulas",
    "taus": "Intervals of τ",
    "missingness": "Test the gaps",
}


def analyses_form(page: "Page", kind: str | None) -> None:
    groups = (page.session.shown.get("series") or {}).get("groups", [])
    group: ui.select | None = None

    def offer(
        label: str, name: str, problem: Callable[[], Problem], options: Callable[[], dict] = dict
    ) -> None:
        async def work() -> None:
            individual = group.value if group else None
            arguments = {"name": name, "individual": individual, "options": options()}
            await page.run(label, "analyse", "Result", **arguments)
            await page.illustrate(name)

        action(label, work, problem).props("outline")

    if kind == "subjects":
        hint("Compare the real responses with responses drawn from the best fit.")
        offer("Predictive check", "predictive_check", lambda: checking)
        checking = Problem()
        return

    def tests(names: Iterable[str]) -> None:
        heading("Tests")
        with box("settings"):
            for name in names:
                offer(_TESTS[name], name, lambda: testing)
        testing = Problem()

    if kind == "pixels":
        return tests(["adequacy", "gof", "taus"])
    if kind not in ("chain", "population"):
        hint(
            "Fit a series, and then fill its gaps, forecast it, find its outliers or test the fit."
        )
        return
    future: list[str] = []

    async def take_future(path: Path) -> None:
        future[:] = [path.as_posix()]
        opener.text = f"Future covariates: {path.name}"

    def plan() -> dict[str, Any]:
        sequence = groups.index(group.value) if group else None
        return {
            "rows": whole(rows),
            "level": level.value,
            "sequence": sequence,
            "future": "".join(future),
        }

    if groups:
        label = "Individual to analyse" if kind == "population" else "Sequence to forecast"
        group = choice(label, groups, groups[0], with_input=True)
    heading("Missing and future rows")
    with box("line"):
        level = ui.number("Interval, %", value=90, min=0, max=100)
        offer("Fill the gaps", "imputation", lambda: unseen, lambda: {"level": level.value})
    with box("line"):
        rows = ui.number("Rows ahead", value=24, min=1)
        offer("Forecast", "forecast", lambda: unseen, plan)
    if page.session.shown["choice"]["covariates"]:
        opener = picker(page.session, "Open future covariates…", take_future, lambda: unseen)[0]
        opener.props("flat")
    unseen = Problem()
    heading("Outliers")
    with box("line"):
        rate = ui.number("False flags, %", value=1, min=0, max=100).props("step=any")
        offer("Find outliers", "flags", lambda: flagging, lambda: {"rate": rate.value})
    flagging = Problem()
    tests(_TESTS)
