"""Which views can be drawn from the objects at hand.

    for view in views(result, truth=x):
        print(view.title, view.caption, view.code)
        figure = view.draw()

`views` takes any of these, and lists in a fixed order what they allow. Listing draws nothing.

    result      a FitResult, Segmentation, SubjectsResult, SubjectsComparison or PopulationResult
    model       a PMCModel; it takes the place of a FitResult's
    data        what the model's functions take as Y, with its pandas labels if it has any
    truth       the true states of the data, or of the image
    probs       a classification: the probabilities from `classify` or `classify_image`
    trace       from `ice`, `sem` or `mle`; `model` is then the fitted one
    start       the model that the run began from; by default the trace's first
    image       (H, W) or (H, W, d)
    imputation, forecast, flags, verdict    from `impute`, `forecast`, `outliers` and `check`
    gof, taus, adequacy                     from the three tests

The three tests are in `latentia.diagnostics.adequacy`. Each is called as
`test(model, data, B=200, seed=0, n_jobs=None, progress_cb=None)`, where `progress_cb` is as for
`ice` and may raise to cancel. Each result has `rows`, `to_frame()` and `summary()`. For a
FitResult, pass `result.model` and `result.dataset.observations`.

    gof = copula_gof(model, data)            # a p-value for each pair's copula
    taus = tau_intervals(model, data)        # an interval for each pair's τ
    adequacy = margin_adequacy(model, data)  # a p-value for each margin

Figures are not held by pyplot, need no closing, and may be drawn in any thread.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from latentia import plots
from latentia._validation import one_of
from latentia.population import PopulationResult
from latentia.regimes import FitResult
from latentia.segmentation import Segmentation
from latentia.subjects import SubjectsComparison, SubjectsResult

OBJECTS = (
    "result", "model", "data", "truth", "probs", "trace", "start", "image",
    "imputation", "forecast", "flags", "verdict", "gof", "taus", "adequacy",
)  # fmt: skip


@dataclass(frozen=True)
class View:
    """`draw()` returns a new figure, as `code` does after `from latentia import plots`.

    `name` is that of the function in `plots`, whose other options `draw` takes too. A view with
    several `frames` is an animation, and `draw(frame=n)` gives one of them.
    """

    name: str
    group: str
    title: str
    caption: str
    code: str
    draw: Callable[..., Figure] = field(repr=False)
    frames: int = 1


class _Entry(NamedTuple):
    name: str
    arguments: str  # those that it needs, then `keyword=` for each that it can use
    title: str
    caption: str
    applies: Callable[[Any], Any] = lambda _: True


def _linked(at: Any) -> bool:
    return bool(at.model.copulas) and at.model.d == 1


# fmt: off
_GROUPS = {
    "Data and states": [
        _Entry("classification", "chain truth= probs=", "Regimes",
               "Each row in the colour of its likeliest state, above the states' probabilities.",
               lambda at: at.image is None),
        _Entry("overview", "series truth= model=", "The data",
               "The series, its histogram, and each value against the one before.",
               lambda at: at.image is None),
        _Entry("segmentation", "image probs truth=", "Regions",
               "Each pixel's likeliest state, and how probable that state is."),
        _Entry("image", "image probs=", "The image", "The image, and the histogram of its values."),
        _Entry("posterior_draws", "chain", "Posterior draws",
               "Paths that could have made the data. Where they differ, the state is in doubt.",
               lambda at: at.model.K > 1),
    ],
    "Group": [
        _Entry("selection", "comparison", "Which model",
               "Each subject's probability of each model, and how common each model is."),
        _Entry("estimates", "subjects", "Subjects' estimates",
               "The subjects in order of each parameter, over the group's typical value."),
        _Entry("shrinkage", "population", "Shrinkage",
               "Where each individual's own data point, and where the group draws the estimate."),
        _Entry("group_effects", "group", "Effects",
               "How conditions and covariates move the group. A bar that spans 0 is in doubt.",
               lambda at: len(at.group.effects)),
        _Entry("predictive_check", "subjects", "Predictive check",
               "The mean response through a block. It should stay inside the predicted band."),
    ],
    "Fitted model": [
        _Entry("margins", "chain", "Margins",
               "Each state's fitted law, over the histogram of its rows."),
        _Entry("effects", "chain", "Covariates and seasons",
               "What each one does to each state's values, or to its chance of ending.",
               lambda at: at.model.design.names),
        _Entry("pseudo_observations", "chain", "Dependence",
               "Each row against the one before, over the contours of their copula.", _linked),
        _Entry("pp_qq", "chain", "PP and QQ plots",
               "The data against the fitted laws. A law that fits follows the diagonal."),
        _Entry("tail_dependence", "chain", "Tail dependence",
               "How often an extreme row follows another, in data and copula.", _linked),
        _Entry("calibration", "chain", "Calibration",
               "Honest forecasts of the next row give a flat PIT, two diagonals and no memory."),
        _Entry("candidates", "fit", "Candidate models",
               "The best models that were tried. A gap in BIC under 2 is a tie; over 10, decisive.",
               lambda at: len(at.fit.record.candidates) > 1),
    ],
    "Estimation": [
        _Entry("dashboard", "run", "Dashboard", "The run at a glance."),
        _Entry("log_likelihood", "run", "Log-likelihood", "It levels off as the run converges."),
        _Entry("tau_paths", "run", "Kendall's τ", "Each pair's dependence, by iteration.",
               lambda at: at.run.models[0].copulas),
        _Entry("copula_families", "run", "Copula families", "Each pair's family, by iteration.",
               lambda at: at.run.models[0].copulas),
        _Entry("margin_families", "run", "Margin families", "Each margin's family, by iteration."),
        _Entry("prior_paths", "run", "Prior",
               "The joint probability of each pair of successive states, by iteration."),
        _Entry("margin_paths", "run", "Margin parameters", "Each margin's values, by iteration."),
        _Entry("multistart", "run", "Starts",
               "Every start's climb. Several that reach the top make a better maximum unlikely.",
               lambda at: at.run.multistart_runs),
        _Entry("playback", "run series", "Playback", "The states and margins at each iteration."),
        _Entry("before_after", "start chain", "States before and after",
               "The states' probabilities under the starting model and under the fitted one."),
        _Entry("parameter_changes", "start model", "Parameters before and after",
               "Each parameter's starting value and its fitted one.",
               lambda at: at.start.K == at.model.K),
    ],
    "Gaps and outliers": [
        _Entry("imputation", "imputation data=", "Imputation",
               "Each missing value's mean and interval, given all that was observed.",
               lambda at: len(at.imputation.index)),
        _Entry("forecast", "forecast data=", "Forecast",
               "The next rows' mean and interval, and the chance of each state."),
        _Entry("outliers", "flags data=", "Outliers",
               "The rows that are too surprising, given those before them."),
    ],
    "Tests": [
        _Entry("verdict", "verdict", "Check of the model",
               "Each test's distance from what the model makes. Its p-value allows for the rest."),
        _Entry("gof_heatmap", "gof", "Fit of the copulas",
               "A small p-value says that the pair's copula does not fit its steps."),
        _Entry("tau_forest", "taus", "Intervals of τ",
               "Each pair's Kendall's τ. A pair with few steps, or no parameter, has no interval."),
        _Entry("margin_cdfs", "adequacy data=", "Fit of the margins",
               "A small p-value says that the margin does not fit, and names the way it fails."),
    ],
}
# fmt: on


def _at_hand(given: dict[str, Any], names: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """By role, the arguments that fill it, each under the code that stands for it."""
    roles = {key: {names.get(key, key): value} for key, value in given.items() if value is not None}

    def derive(role: str, parent: str, attribute: str, value: Any) -> None:
        roles.setdefault(role, {f"{names.get(parent, parent)}.{attribute}": value})

    result, trace = given["result"], given.get("trace")
    if isinstance(result, FitResult):
        if result._dataset is not None and "data" not in roles:
            roles["data"] = roles["result"]
        if "model" not in roles and "data" in roles:
            roles["chain"] = roles["result"] | roles["data"]
        roles["fit"] = roles["result"]
        derive("model", "result", "model", result.model)
    elif isinstance(result, Segmentation):
        derive("image", "result", "image", result.image)
        derive("probs", "result", "probs", result.probs)
    elif isinstance(result, SubjectsComparison):
        roles["comparison"] = roles["result"]
        derive("subjects", "result", "best", result.best)
    elif isinstance(result, SubjectsResult):
        roles["subjects"] = roles["result"]
    elif isinstance(result, PopulationResult):
        roles["population"] = roles["group"] = roles["result"]
    if "subjects" in roles:
        roles["group"] = roles["subjects"]
    if trace is not None and trace.models:
        roles["run"] = roles["trace"]
        derive("start", "trace", "models[0]", trace.models[0])
    if "data" in roles:
        roles.setdefault("series", roles["data"])
    if {"model", "data"} <= roles.keys():
        roles.setdefault("chain", roles["model"] | roles["data"])
    return roles


def views(
    result: Any = None, *, names: Mapping[str, str] | None = None, **objects: Any
) -> list[View]:
    """The views that these objects allow. None stands for an object that is absent.

    In `code` each object is a variable named as its keyword, unless `names` gives another name.
    """
    for key in objects:
        one_of("an object to draw", key, OBJECTS)
    roles, found = _at_hand({"result": result, **objects}, names or {}), []
    firsts = {role: next(iter(filling.values())) for role, filling in roles.items()}
    at = SimpleNamespace(**dict.fromkeys(OBJECTS) | firsts)
    for group, entries in _GROUPS.items():
        for name, arguments, title, caption, applies in entries:
            needed = [role for role in arguments.split() if role[-1] != "="]
            if not (roles.keys() >= set(needed) and applies(at)):
                continue
            given = [pair for role in needed for pair in roles[role].items()]
            optional = [
                role[:-1] for role in arguments.split() if role[-1] == "=" and role[:-1] in roles
            ]
            words = [code for code, _ in given] + [
                f"{key}={next(iter(roles[key]))}" for key in optional
            ]
            draw = partial(
                getattr(plots, name),
                *(value for _, value in given),
                **{key: firsts[key] for key in optional},
            )
            frames = len(at.trace) if name == "playback" else 1
            found.append(
                View(name, group, title, caption, f"plots.{name}({', '.join(words)})", draw, frames)
            )
    return found
