"""MkDocs hooks: write the reference from the code, and the formulas as MathML."""

import importlib
import inspect
import re

from latex2mathml.converter import convert
from mkdocs.structure.files import File

from latentia.cli import app


def _is_defined(value):
    """Whether the source has a `def` or a `class` for it."""
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        return False
    source = inspect.getsource(inspect.getmodule(value))
    return bool(re.search(rf"^(class|def) {re.escape(value.__qualname__)}\b", source, re.M))


def _module_page(name):
    module = importlib.import_module(name)
    own = [k for k, v in vars(module).items() if getattr(v, "__module__", "") == name]
    names = {*getattr(module, "__all__", own), *getattr(module, "_HOMES", ())}
    parts, others = [f"# `{name}`", inspect.getdoc(module)], []
    for key in sorted(names, key=lambda key: (key[0].isupper(), key)):
        if _is_defined(value := getattr(module, key)):
            parts.append(f"::: {value.__module__}.{value.__qualname__}")
            if inspect.isclass(value) and key.endswith(("Result", "Comparison", "Segmentation")):
                parts[-1] += "\n    options: {inherited_members: true}"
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


def on_page_markdown(markdown, **_):
    """Browsers draw MathML themselves, so formulas need no script."""
    return re.sub(
        r"^```math\n(.*?)\n```$",
        lambda found: f'<div class="math">{convert(found[1], display="block")}</div>',
        markdown,
        flags=re.M | re.S,
    )


def on_page_content(html, **_):
    """In a table's code, GitHub needs a bar escaped and Python-Markdown keeps the backslash."""
    return re.sub(r"<td.*?</td>", lambda cell: cell[0].replace(r"\|", "|"), html)
