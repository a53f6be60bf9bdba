"""The library's figures."""

from latentia.gui.bench.script import Script, literal


def available(script: Script) -> dict[str, str]:
    """Titles, by the views' names."""
    return {"result": "The result"} if "result" in script else {}


def draw(script: Script, name: str, path: str) -> None:
    script.run(f"latentia.plots.save_figure(result.plot(), {literal(path)})", replacing="figure")
