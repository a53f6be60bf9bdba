"""Which views can be drawn from the objects at hand.

    for view in views(result, truth=x):
        print(view.title, view.caption, view.code)
        figure = view.draw()

`views` takes any of these, and lists in a fixed order what they allow. Listing computes nothing.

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


# fmt: off
_GROUPS = {
    "Data and states": [
        _Entry("classification", "chain truth= probs=", "Regimes",
               "Each row in the colour of its likeliest state, above the states' probabilities.",
               lambda at: at.image is None),
        _Entry("overview", "series truth= model=", "The data",
               "The series, its histogram, and each value against the one before."),
        _Entry("posterior_draws", "chain", "Posterior draws",
               "Paths that could have made the data. Where they differ, the state is in doubt.",
               lambda at: at.model.K > 1),
        _Entry("segmentation", "image probs truth=", "Regions",
               "Each pixel's likeliest state, and how probable that state is."),
        _Entry("image", "image probs=", "The image", "The image, and the histogram of its values."),
    ],
    "Estimation": [
        _Entry("before_after", "start chain", "States before and after",
               "The states' probabilities under the starting model and under the fitted one."),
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
            roles["series"] = roles["result"]
            derive("data", "result", "dataset", result.dataset)
        if "model" not in roles and "series" in roles:
            roles["chain"] = roles["result"]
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
    if trace is not None and trace.models:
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
