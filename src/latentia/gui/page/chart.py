"""The main series, which zooms and pans. The browser gets only the rows that it can show."""

import json
from typing import Any

import numpy as np
from nicegui import ui

from latentia._numerics import Array, Indices

_BINS, _MOST_CHANNELS, _MOST_DIVIDERS = 1000, 6, 50
_TOP, _GAP, _STRIP, _BOTTOM = 34, 22, 56, 84  # pixels
_MARKS = {
    "filled": {"symbol": "diamond", "symbolSize": 6, "itemStyle": {"color": "#222"}},
    "outlier": {
        "symbolSize": 13,
        "itemStyle": {"color": "transparent", "borderColor": "#c62828", "borderWidth": 2},
    },
}


def visible_rows(values: Array, first: int, last: int) -> Indices:
    """The rows from `first` up to `last`; if they are many, the lowest and highest of each bin."""
    if (width := -(-(last - first) // _BINS)) <= 3:
        return np.arange(first, last)
    starts = np.arange(first, last, width)
    bins = values[np.minimum(starts[:, None] + np.arange(width), last - 1)]
    holes = np.isnan(bins)
    ends = [np.where(holes, np.inf, sign * bins).argmin(axis=1) for sign in (1, -1)]
    return np.unique([first, last - 1, *np.minimum(starts + ends, last - 1).ravel()])


def _named(labels: list[str]) -> str:
    """A JavaScript function from a position to its label."""
    return f"(labels => at => labels[at.value ?? at] ?? '')({json.dumps(labels)})"


class Chart:
    def __init__(self, series: dict[str, Any]) -> None:
        self._series, self._channels = series, series["channels"][:_MOST_CHANNELS]
        self._x, self._probs = series["x"], series.get("probs")
        height = max(105, (150 if self._probs is None else 210) // len(self._channels))
        self._heights = [height] * len(self._channels) + [_STRIP] * (self._probs is not None)
        total = _TOP + sum(self._heights) + _GAP * (len(self._heights) - 1) + _BOTTOM
        self._chart = ui.echart(self._options()).classes("chart").style(f"height: {total}px")
        self._chart.props('role=img aria-label="The series"')
        if len(self._x) > 3 * _BINS:
            self._chart.on(
                "chart:datazoom",
                self._zoomed,
                js_handler="e => { const z = e.batch?.[0] ?? e; emit(z.start, z.end) }",
                throttle=0.25,
                leading_events=False,
            )

    def _zoomed(self, event: Any) -> None:
        ends = self._x[0] + np.array(event.args, float) / 100 * (self._x[-1] - self._x[0])
        first, last = np.searchsorted(self._x, ends).tolist()
        layers = self._layers(max(first - 1, 0), min(last + 1, len(self._x)))
        self._chart.run_chart_method("setOption", {"series": layers})

    def _layers(self, first: int, last: int) -> list[dict[str, Any]]:
        """The whole series in outline, with detail from row `first` up to `last`."""
        series, x, probs, layers = self._series, self._x, self._probs, []
        states = [*zip(series.get("states", ()), series.get("colours", ()), strict=True)]

        def add(panel: int, kind: str, at: Array, values: Array, **style: Any) -> None:
            place = {"xAxisIndex": panel, "yAxisIndex": panel, "emphasis": {"disabled": True}}
            points = np.column_stack([at, values]).tolist()
            layers.append({"type": kind, "data": points, "progressive": 0} | place | style)

        for panel, channel in enumerate(self._channels):
            y = channel["values"]
            rows = np.union1d(visible_rows(y, 0, len(y)), visible_rows(y, first, last))
            line = {"color": "#b9c0c7" if states else "#44617b", "width": 1}
            starts = series["starts"] if len(series["starts"]) <= _MOST_DIVIDERS else ()
            dividers = {
                "data": [{"xAxis": float(row) - 0.5} for row in starts],
                "symbol": "none",
                "silent": True,
                "label": {"show": False},
                "lineStyle": {"color": "#555"},
            }
            add(panel, "line", x[rows], y[rows], symbol="none", lineStyle=line, markLine=dividers)
            rows = rows[~np.isnan(y[rows])]
            for i, (name, colour) in enumerate(states or [(None, line["color"])]):
                own = rows if probs is None else rows[probs[rows].argmax(axis=1) == i]
                size = (5 if last - first < 400 else 3.5) - 1.5 * (not states)
                look = {"itemStyle": {"color": colour, "opacity": 1}, "symbolSize": size}
                add(panel, "scatter", x[own], y[own], name=name, z=3, **look)
            for name, (marked, values) in series["marks"].items():
                marked, values = (part[~np.isnan(values[:, panel])] for part in (marked, values))
                if len(marked):
                    y, inside = values[:, panel], np.searchsorted(marked, [first, last])
                    own = np.union1d(visible_rows(y, 0, len(y)), visible_rows(y, *inside))
                    add(panel, "scatter", x[marked[own]], y[own], name=name, z=4, **_MARKS[name])
        if probs is not None:
            spans = [(0, len(x)), (first, last)]
            bins = np.unique([np.linspace(*s, _BINS, endpoint=False).astype(int) for s in spans])
            shares = np.add.reduceat(probs, bins) / np.diff(bins, append=len(x))[:, None]
            # Each area reaches from the floor to its running total, under those before it.
            for (name, colour), top in [*zip(states, shares.cumsum(axis=1).T, strict=True)][::-1]:
                look = {"areaStyle": {"color": colour, "opacity": 1}, "lineStyle": {"width": 0}}
                look |= {"itemStyle": {"color": colour}}
                at, top = np.append(x[bins], x[-1]), np.append(top, top[-1]).round(3)
                add(len(self._channels), "line", at, top, name=name, symbol="none", **look)
        return layers

    def _options(self) -> dict[str, Any]:
        series, panels = self._series, list(range(len(self._heights)))
        tops = _TOP + np.cumsum([0, *self._heights[:-1]]) + _GAP * np.array(panels)
        along: dict[str, Any] = {
            "type": "time" if series.get("dated") else "value",
            "min": self._x[0],
            "max": self._x[-1],
            "splitLine": {"show": False},
            "axisLine": {"onZero": False},
        }
        labels: dict[str, Any] = {"hideOverlap": True, "showMaxLabel": False, "margin": 12}
        if series.get("dated"):
            labels["formatter"] = {"month": "{MMM} {yyyy}", "day": "{d} {MMM}"}
        if "labels" in series:
            labels[":formatter"] = _named(series["labels"])
        x_axes = [along | {"gridIndex": n, "axisLabel": {"show": False}} for n in panels]
        x_axes[-1] |= {"name": series["title"], "nameLocation": "middle", "nameGap": 30}
        x_axes[-1] |= {"axisLabel": labels, "minInterval": int("labels" in series)}
        y_axes: list[dict[str, Any]] = []
        for channel in self._channels:
            y_axes.append({"name": channel["name"], "scale": True, "splitNumber": 3})
            if channel["words"]:
                ticks = {
                    ":formatter": _named(channel["words"]),
                    "width": 48,
                    "overflow": "truncate",
                }
                y_axes[-1] |= {"minInterval": 1, "axisLabel": ticks}
        y_axes += [{"name": "probability", "min": 0, "max": 1, "interval": 1}]
        upright = {"nameLocation": "middle", "nameGap": 62, "nameMoveOverlap": False}
        zoom = {"xAxisIndex": panels, "filterMode": "none"}
        return {
            "animation": False,
            "useUTC": True,
            "tooltip": {"renderMode": "richText"},  # which is drawn, and never markup
            "legend": {
                "top": 2,
                "type": "scroll",
                "selectedMode": False,
                "data": [*series.get("states", ()), *series["marks"]],
            },
            "grid": [
                {
                    "left": 84,
                    "right": 24,
                    "top": int(top),
                    "height": tall,
                    "outerBoundsMode": "none",
                }
                for top, tall in zip(tops, self._heights, strict=True)
            ],
            "xAxis": x_axes,
            "yAxis": [
                axis | upright | {"gridIndex": n, "nameTruncate": {"maxWidth": max(tall + 16, 80)}}
                for n, (axis, tall) in enumerate(zip(y_axes, self._heights, strict=False))
            ],
            "dataZoom": [
                zoom | {"type": "inside"},
                zoom | {"type": "slider", "height": 20, "bottom": 10, "showDetail": False},
            ],
            "series": self._layers(0, len(self._x)),
        }
