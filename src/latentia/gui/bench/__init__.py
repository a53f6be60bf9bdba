"""What a tab can do. Each action writes Python, runs it, and sets what the page shows."""

from typing import Any

from latentia.gui.bench import analyses, exports, files, fits, views
from latentia.gui.bench.script import Script

_ACTIONS: list[Any] = [
    files.open_table,
    files.open_image,
    files.open_labels,
    files.choose,
    files.reset,
]
_ACTIONS += [fits.fit, fits.segment, fits.fit_subjects, fits.simulate, fits.classify, fits.estimate]
_ACTIONS += [analyses.analyse, views.draw, views.illustrate, exports.export]


def perform(values: dict[str, Any], action: str, arguments: dict[str, Any]) -> Any:
    script = Script(values)
    answer = {each.__name__: each for each in _ACTIONS}[action](script, **arguments)
    script.show(views=views.available(script), exports=exports.available(script))
    return answer
