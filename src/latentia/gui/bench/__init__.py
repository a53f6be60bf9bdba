"""What a tab can do. Each action writes Python, runs it, and sets what the page shows."""

from typing import Any

from latentia.gui.bench import analyses, exports, files, fits, views
from latentia.gui.bench.script import Script

_EVERY: list[Any] = [
    files.open_table, files.open_image, files.open_labels, files.choose, files.reset,
    fits.fit, fits.segment, fits.fit_subjects, fits.simulate, fits.classify, fits.estimate,
    analyses.analyse, views.draw, views.illustrate, exports.export,
]  # fmt: skip
_ACTIONS = {action.__name__: action for action in _EVERY}


def perform(values: dict[str, Any], action: str, arguments: dict[str, Any]) -> Any:
    script, before = Script(values), dict(values)
    answer = _ACTIONS[action](script, **arguments)
    for key, menu in (("_views", views.available(script)), ("_exports", exports.available(script))):
        values[key] = before[key] if menu == before.get(key) else menu  # a new one is drawn again
    return answer
