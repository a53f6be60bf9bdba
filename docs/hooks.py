"""MkDocs hooks: write the reference from the code, and the formulas as MathML."""

import importlib
import inspect
import itertools
import json
import re
from collections import ChainMap
from functools import cached_property
from types import FunctionType

from latex2mathml.converter import convert
from mkdocs.structure.files import File

from latentia.cli import app

_CODE = FunctionType | property | cached_property | classmethod | staticmethod


def _is_defined(value):
    """Whether the source has a `def` or a `class` for it."""
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        return False
    source = inspect.getsource(inspect.getmodule(value))
    return bool(re.search(rf"^(class|def) {re.escape(value.__qualname__)}\b", source, re.M))


def _entry(value, exported):
    """A class shows its documented members and names the rest, but not an exported base's."""
    entry = f"::: {value.__module__}.{value.__qualname__}"
    if not inspect.isclass(value):
        return entry
    bases = itertools.takewhile(lambda base: base is value or base not in exported, value.__mro__)
    own = [vars(base) for base in bases if base.__module__.startswith("latentia")]
    members = {key: member for key, member in sorted(ChainMap(*own).items()) if key[0] != "_"}
    shown = [key for key, member in members.items() if isinstance(member, _CODE) and member.__doc__]
    rest = ", ".join(f"`{key}`" for key in members if key not in shown)
    options = json.dumps({"members": shown, "inherited_members": shown})
    return f"{entry}\n    options: {options}" + f"\n\nOther members: {rest}." * bool(rest)


def _module_page(name):
    module = importlib.import_module(name)
    own = [k for k, v in vars(module).items() if getattr(v, "__module__", "") == name]
    names = {*getattr(module, "__all__", own), *getattr(module, "_HOMES", ())}
    exported = [v for key in names if inspect.isclass(v := getattr(module, key))]
    parts, others = [f"# `{name}`", inspect.getdoc(module)], []
    for key in sorted(names, key=lambda key: (key[0].isupper(), key)):
        if _is_defined(value := getattr(module, key)):
            parts.append(_entry(value, exported))
        elif not inspect.ismodule(value):
            others.append(f"`{key}`")
    return "\n\n".join(parts + ["## Other names", ", ".join(others)] * bool(others))


def _command_page():
    text = re.sub(r"## Table of Contents.*?(?=\*\*Commands)", "", app.generate_docs(), flags=re.S)
    return text.replace("# latentia", "# The `latentia` command", 1)


def on_files(files, config):
    """A page for each `reference/NAME.md` of the navigation."""
    for name in re.findall(r"reference/([\w.]+)\.md", str(config.nav)):
        content = _command_page() if name == "command" else _module_page(name)
        files.append(File.generated(config, f"reference/{name}.md", content=content))
    return files


def _mathml(block):
    spaced = re.sub(r"\\(ln|exp|sin) ?", r"\\,\\\1\\,", block[1])  # the converter leaves no room
    return f'<div class="math">{convert(spaced, display="block")}</div>'


def on_page_markdown(markdown, **_):
    """Browsers draw MathML themselves, so formulas need no script."""
    return re.sub(r"^```math\n(.*?)\n```$", _mathml, markdown, flags=re.M | re.S)


def on_page_content(html, **_):
    """In a table's code, GitHub needs a bar escaped and Python-Markdown keeps the backslash."""
    return re.sub(r"<td.*?</td>", lambda cell: cell[0].replace(r"\|", "|"), html)
