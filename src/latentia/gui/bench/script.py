"""The Python that the page shows is the Python that ran."""

import ast
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

import latentia
from latentia import plots
from latentia.exceptions import InputError

_WIDTH = 90
_IMPORTS = {"latentia": latentia, "plots": plots, "np": np, "pd": pd}


def literal(value: Any) -> str:
    """A user's value as source. Nothing of theirs enters the script in any other way."""
    try:
        ast.literal_eval(text := repr(value))
    except (ValueError, SyntaxError):
        raise InputError(f"expected finite numbers and text, not {value!r:.80}") from None
    return text


def call(function: str, *code: str, **options: Any) -> str:
    """Source for a call with arguments that are `code`, and the options that are not empty."""
    given = {key: value for key, value in options.items() if value not in (None, "", [], {})}
    parts = [*code, *(f"{key}={literal(value)}" for key, value in given.items())]
    line = f"{function}({', '.join(parts)})"
    if len(re.sub(r"'[^']*/", "", line)) <= _WIDTH:  # files are shown without their folders
        return line
    return "\n    ".join([f"{function}(", *(f"{part}," for part in parts)]) + "\n)"


class Script:
    """A tab's variables. Those that start with an underscore are for the page."""

    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values

    def __getitem__(self, name: str) -> Any:
        return self._values.get(name)

    def __contains__(self, name: str) -> bool:
        return self[name] is not None

    @property
    def best(self) -> str:
        """Source for the result; of a comparison, for its best model's."""
        return "result" + ".best" * hasattr(self["result"], "best")

    def run(self, *lines: str, replacing: str = "", **unrecorded: Any) -> None:
        """Run and record some lines; in place of the last ones, if those had the same label.

        The `unrecorded` options, such as a progress callback, go to the call that ends the lines.
        """
        tree: Any = ast.parse(code := "\n".join(filter(None, lines)))
        for name in unrecorded:
            tree.body[-1].value.keywords.append(ast.keyword(name, ast.Name(name, ast.Load())))
        scope = _IMPORTS | self._values | unrecorded
        exec(compile(ast.fix_missing_locations(tree), "<workbench>", "exec"), scope)
        passing = {*_IMPORTS, *unrecorded, "__builtins__"}
        self._values.update({key: value for key, value in scope.items() if key not in passing})
        blocks = self["_script"] or []
        is_replaced = bool(replacing and blocks and blocks[-1][0] == replacing)
        self.show(script=[*blocks[: len(blocks) - is_replaced], (replacing, code)])

    def show(self, **topics: Any) -> None:
        self._values.update({f"_{topic}": value for topic, value in topics.items()})

    def say(self, title: str, text: object, png: bytes = b"") -> None:
        """Put a card above the others."""
        others = {key: old for key, old in (self["_cards"] or {}).items() if key != title}
        self.show(cards={title: (str(text), png), **others})

    def keep(self, names: Collection[str] = ()) -> None:
        """Forget all other variables."""
        for name in self._values.keys() - set(names):
            del self._values[name]

    def drop(self, names: Collection[str]) -> None:
        self.keep(self._values.keys() - set(names))
