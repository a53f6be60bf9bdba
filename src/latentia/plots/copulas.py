"""Copulas, joint laws, and fits against their data."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from latentia._files import PathLike
from latentia._numerics import Array
from latentia._numerics.ranks import dominated_weight, mid_ranks
from latentia._numerics.span import Span, as_span
from latentia._validation import generator, whole_number
from latentia.copulas import BivariateLaw, CopulaVirt
from latentia.copulas.observations import Observations
from latentia.copulas.rotation import Rotated, rotate
from latentia.diagnostics.residuals import tail_chances, tail_shares
from latentia.exceptions import InputError
from latentia.plots.style import (
    ACCENT,
    GREY,
    INK,
    SMALL,
    Picture,
    canvas,
    dots,
    label,
    line,
    literal,
    save_figure,
    state_colours,
)

_DATA, _MODEL = ACCENT, INK
_MOST_SPREAD, _SWEEPS = 20_000, 12
_CELLS = (np.arange(120) + 0.5) / 120
_SQUARE: dict[str, Any] = {
    "xlim": (0, 1),
    "ylim": (0, 1),
    "xlabel": "u",
    "ylabel": "v",
    "aspect": "equal",
}


def saved(figure: Figure, path: PathLike | None) -> Figure:
    if path is not None:
        save_figure(figure, path)
    return figure


def _panels(title: str, rows: int = 1, columns: int = 1) -> tuple[Figure, list[Axes]]:
    figure, panels = canvas(None, rows, columns, (1.4 + 3.4 * columns, 0.8 + 3.2 * rows))
    figure.suptitle(literal(title, 100), color=INK)
    return figure, list(panels.flat)


def _label(copula: CopulaVirt) -> str:
    values = (f"{key.replace('tau_k', 'τ')} = {value:.3g}" for key, value in copula.params.items())
    return ", ".join([copula.name, *values])


def _set(axes: Axes, title: str, xlabel: str, ylabel: str, **limits: Any) -> None:
    label(axes, title[0].upper() + title[1:], xlabel, ylabel, **limits)


def _mesh(x: Array, y: Array) -> Array:
    return np.stack(np.meshgrid(x, y), axis=-1)


_dots = partial(dots, colour=_DATA)


def _mass_levels(density: Array) -> Array:
    """The heights above which lie 95, 80, 60, 40 and 20 % of the mass on a grid."""
    heights = np.sort(density[np.isfinite(density)])
    shares = np.cumsum(heights) / heights.sum()
    return np.unique(heights[np.searchsorted(shares, [0.05, 0.2, 0.4, 0.6, 0.8])])


def _density(axes: Axes, copula: CopulaVirt) -> None:
    shades = np.clip(copula.logpdf_array(_mesh(_CELLS, _CELLS)) / np.log(2), -4, 4)
    image = axes.imshow(shades, "RdBu_r", origin="lower", extent=(0, 1, 0, 1), vmin=-4, vmax=4)
    bar = axes.figure.colorbar(image, ax=axes, extend="both", shrink=0.8)
    bar.set_ticks([-4, -2, 0, 2, 4], labels=["1/16", "1/4", "1", "4", "16"])
    _set(axes, title="density", **_SQUARE)


def normal_contours(axes: Axes, copula: CopulaVirt) -> None:
    z = np.linspace(-3.5, 3.5, 141)
    points = _mesh(z, z)
    density = np.exp(copula.logpdf_array(ndtr(points)) - (points**2).sum(axis=-1) / 2)
    axes.contour(z, z, density, _mass_levels(density), colors=[_MODEL], linewidths=0.8)
    _set(
        axes, title="density with normal margins", xlabel="Φ⁻¹(u)", ylabel="Φ⁻¹(v)", aspect="equal"
    )
    axes.set(xlim=z[[0, -1]], ylim=z[[0, -1]])


def _cdf(axes: Axes, copula: CopulaVirt) -> None:
    values = copula.cdf_array(_mesh(_CELLS, _CELLS))
    lines = axes.contour(_CELLS, _CELLS, values, np.arange(1, 10) / 10, colors=[_MODEL])
    places = np.interp(np.asarray(lines.levels), values.diagonal(), _CELLS)  # clear of the edges
    axes.clabel(lines, fontsize=8, manual=np.column_stack([places, places]))
    _set(axes, title="CDF", **_SQUARE)


def _samples(axes: Axes, copula: CopulaVirt, n: int, seed: Any) -> None:
    _dots(axes, *copula.sample(whole_number("n", n, 1), generator(seed)).T)
    _set(axes, title=f"{n:,} draws", **_SQUARE)


def _h_function(axes: Axes, copula: CopulaVirt) -> None:
    v = np.linspace(0, 1, 401)
    for u, colour in zip((0.05, 0.25, 0.5, 0.75, 0.95), state_colours(5), strict=True):
        axes.plot(v, copula.conditional_cdf(v, u), color=colour, label=f"u = {u}")
    _set(axes, **_SQUARE | {"title": "conditional CDF", "xlabel": "v", "ylabel": "h(v | u)"})
    axes.legend(
        fontsize=SMALL, frameon=False, handlelength=1, loc="center left", bbox_to_anchor=(1, 0.5)
    )


def _opposite_limits(copula: CopulaVirt) -> tuple[float, float]:
    """The tail coefficients of (U, 1 − V), for a copula of negative τ."""
    if isinstance(copula, Rotated) and copula.sign < 0:
        lower, upper = copula.base.tail_dependence()
        return (lower, upper) if copula.flip_v else (upper, lower)
    if copula.name == "Student":
        return type(copula)(**copula.params | {"tau_k": -copula.tau_k}).tail_dependence()
    return 0.0, 0.0


def tail(
    axes: Axes,
    copula: CopulaVirt,
    upper: bool,
    uv: Array | None,
    look: dict[str, Any],
    least: float = 0.0,
) -> None:
    """How often v is within t of an end when u is: the same end, or the other one if τ < 0.

    The data say nothing of depths under `least`.
    """
    t = np.geomspace(1e-3 if uv is None else np.clip(5 / len(uv), 1e-3, 0.1), 0.5, 40)
    title, limits = f"{'Upper' if upper else 'Lower'} tail", copula.tail_dependence()
    if opposite := copula.tau_k < 0:
        title, limits = ("Low u, high v", "High u, low v")[upper], _opposite_limits(copula)
        copula = rotate(type(copula), 270)._around(copula)
        uv = None if uv is None else np.column_stack([uv[:, 0], 1 - uv[:, 1]])
    axes.plot(t, tail_chances(copula, t, upper), **look)
    axes.axhline(limits[upper], color=look["color"], linestyle=":", linewidth=1)
    if uv is not None:
        both, given = (tail_shares(columns, t, upper) for columns in (uv, uv[:, :1]))
        shares = both / np.where((given > 0) & (t >= least), given, np.nan)
        axes.plot(t, shares, ".", color=look["color"], alpha=0.7)
    ends = ("≤ t", "> 1 − t")
    event = f"P(V {ends[upper != opposite]} | U {ends[upper]})"
    label(axes, title, "depth t", event, xscale="log", ylim=(-0.03, 1.1))
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if t[0] > 0.004 else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())


def tail_keys(data: bool = True) -> dict[str, Any]:
    keys = {"copula": line(GREY), "its limit": line(GREY, linestyle=":")}
    return keys | ({"data": line(GREY, marker=".")} if data else {})


def _tail(
    axes: Axes, copula: CopulaVirt, upper: bool, uv: Array | None = None, least: float = 0.0
) -> None:
    tail(axes, copula, upper, uv, {"color": _DATA}, least)
    keys = tail_keys(uv is not None)
    axes.legend(keys.values(), keys, fontsize=SMALL, frameon=False)


def _alone(panel: Callable[..., None]) -> Callable[..., Figure]:
    def draw(copula: CopulaVirt, **options: Any) -> Figure:
        figure, (axes,) = _panels(_label(copula))
        panel(axes, copula, **options)
        return figure

    return draw


def samples(copula: CopulaVirt, n: int = 5000, seed: Any = 42) -> Figure:
    return _alone(_samples)(copula, n=n, seed=seed)


def overview(copula: CopulaVirt, n_samples: int = 2000, seed: Any = 42) -> Figure:
    figure, panels = _panels(_label(copula), 2, 3)
    _density(panels[0], copula)
    normal_contours(panels[1], copula)
    _samples(panels[2], copula, n_samples, seed)
    _h_function(panels[3], copula)
    _tail(panels[4], copula, upper=False)
    _tail(panels[5], copula, upper=True)
    return figure


def multi_tau(
    copula: CopulaVirt, tau_values: Sequence[float] | None = None, ncols: int = 3
) -> Figure:
    """The family at several τ. Extras are kept, as far as each τ admits them."""
    taus = np.unique(np.linspace(*copula.tau_range, 8)[1:-1]) if tau_values is None else tau_values
    if not len(taus):
        raise InputError("tau_values is empty")
    columns = min(whole_number("ncols", ncols, 1), len(taus))
    figure, panels = _panels(
        f"{copula.name} with normal margins", -(-len(taus) // columns), columns
    )
    for axes, tau in zip(panels, taus, strict=False):
        member = type(copula)(**copula.constructible_params(copula.params | {"tau_k": tau}))
        normal_contours(axes, member)
        label(axes, _label(member).removeprefix(f"{copula.name}, "))
    for axes in panels[len(taus) :]:
        axes.remove()
    return figure


KINDS: dict[str, Callable[..., Figure]] = {
    "overview": overview,
    "pdf": _alone(_density),
    "cdf": _alone(_cdf),
    "samples": samples,
    "h_function": _alone(_h_function),
    "multi_tau": multi_tau,
}


def _against_diagonal(axes: Axes, fitted: Array, observed: Array, title: str) -> None:
    _dots(axes, fitted, observed)
    axes.axline((np.median(observed),) * 2, slope=1, color=_MODEL, linewidth=1)
    _set(axes, title=title, xlabel="fitted", ylabel="observed")


def _pp(axes: Axes, cdf: Array, points: Array) -> None:
    shares = dominated_weight(points[:, 0], points[:, 1], np.full(len(points), 1 / len(points)))
    _against_diagonal(axes, cdf, shares, "CDF at the data (PP plot)")


def _ranks_on_contours(axes: Axes, copula: CopulaVirt, uv: Array) -> None:
    _dots(axes, *ndtri(uv).T)
    normal_contours(axes, copula)


def _residuals(axes: Axes, copula: CopulaVirt, uv: Array) -> None:
    _dots(axes, uv[:, 0], copula.conditional_cdf(uv[:, 1], uv[:, 0]))
    _set(axes, **_SQUARE | {"title": "residuals, uniform under the fit", "ylabel": "h(v | u)"})


def _cells(uv: Array) -> list[Span]:
    """Each row's two sides, as the likelihood takes them: a tied value is an interval."""
    return [as_span(side) for side in Observations.of(uv, None, True).cells]


def _spread(copula: CopulaVirt, uv: Array, cells: list[Span]) -> Array:
    """The rows, with tied ones placed in their cells by Gibbs sampling from the copula."""
    if not any(side.wide.any() for side in cells):
        return uv
    rng = generator(0)
    rows = rng.permutation(len(uv))[:_MOST_SPREAD]
    points = np.column_stack([side.p[rows] for side in cells])
    for k, law in [(1, copula), (0, copula.transposed())] * _SWEEPS:
        ends, given = (cells[k].low.p[rows], cells[k].high.p[rows]), points[:, 1 - k]
        low, high = (law.conditional_cdf(end, given) for end in ends)
        drawn = law.inv_h_array(low + (high - low) * rng.random(len(rows)), given)
        points[:, k] = np.clip(drawn, *ends)
    return points


def _ties_note(cells: list[Span]) -> str:
    return ", with ties spread as the fit would" * any(side.wide.any() for side in cells)


def fit_diagnostics(copula: CopulaVirt, uv: Array) -> Figure:
    """Pseudo-observations in purple against a copula in black."""
    cells = _cells(uv)
    figure, panels = _panels(f"{_label(copula)}; {len(uv):,} observations{_ties_note(cells)}", 2, 3)
    # The rows at or below a tied one reach to the top of its cell.
    _pp(panels[1], copula.cdf_array(np.column_stack([side.high.p for side in cells])), uv)
    uv = _spread(copula, uv, cells)
    _ranks_on_contours(panels[0], copula, uv)
    _cdf(panels[2], copula)
    edges = np.r_[0, _CELLS]
    counts = np.histogram2d(uv[:, 1], uv[:, 0], [edges, edges])[0].cumsum(axis=0).cumsum(axis=1)
    levels = np.arange(1, 10) / 10
    panels[2].contour(_CELLS, _CELLS, counts / len(uv), levels, colors=[_DATA], linewidths=0.8)
    label(panels[2], "Empirical and fitted copula")
    _residuals(panels[3], copula, uv)
    for upper in (False, True):  # within the corner's own cell, the spread rows only echo the fit
        ends = zip(cells, (upper, upper != (copula.tau_k < 0)), strict=True)
        least = max(side.low.q.min() if top else side.high.p.min() for side, top in ends)
        _tail(panels[4 + upper], copula, upper, uv, least)
    return figure


def _margins(law: BivariateLaw) -> list[Any]:
    return [margin[0](*margin[1:]) for margin in (law.left_margin, law.right_margin)]


def joint_density(law: BivariateLaw, margins: bool = True, title: str = "") -> Figure:
    left, right = _margins(law)
    low, high = law.quantile_range
    x, y = (np.linspace(side.ppf(low), side.ppf(high), 150) for side in (left, right))
    figure = Picture(figsize=(6.5, 6), layout="constrained")
    figure.suptitle(literal(title or _label(law.copula)))
    grid = figure.add_gridspec(2, 2, width_ratios=(5, 1), height_ratios=(1, 5))
    axes = figure.add_subplot(grid[1, 0] if margins else grid[:, :])
    shades = axes.contourf(x, y, law.pdf(_mesh(x, y)), 12, cmap="Purples")
    axes.set(xlabel=f"left: {left.dist.name}", ylabel=f"right: {right.dist.name}")
    figure.colorbar(shades, ax=axes, location="bottom", label="density", aspect=35)
    if margins:
        top = figure.add_subplot(grid[0, 0], sharex=axes)
        side = figure.add_subplot(grid[1, 1], sharey=axes)
        top.fill_between(x, left.pdf(x), color=_DATA, alpha=0.5)
        side.fill_betweenx(y, right.pdf(y), color=_DATA, alpha=0.5)
        top.set_axis_off()
        side.set_axis_off()
    return figure


def _unrounded_tops(column: Array) -> Array:
    """The values; but a tied one was rounded, and reaches half-way to the next."""
    values, places, counts = np.unique(column, return_inverse=True, return_counts=True)
    steps = np.diff(values)
    return column + (np.append(steps, steps[-1]) / 2 * (counts > 1))[places]


def law_diagnostics(law: BivariateLaw, data: Array) -> Figure:
    """Data in purple against a joint law in black: the whole, each margin, and the copula."""
    uv = np.column_stack([mid_ranks(column) for column in data.T]) / (len(data) + 1)
    note = _ties_note(cells := _cells(uv))
    figure, panels = _panels(f"{_label(law.copula)}; {len(data):,} observations{note}", 2, 3)
    x, y = (np.linspace(column.min(), column.max(), 150) for column in data.T)
    density = law.pdf(_mesh(x, y))
    _dots(panels[0], *data.T)
    panels[0].contour(x, y, density, _mass_levels(density), colors=[_MODEL], linewidths=1.2)
    _set(panels[0], title="joint density", xlabel="left", ylabel="right")
    for k, (name, side) in enumerate(zip(("left", "right"), _margins(law), strict=True)):
        title = f"{name} quantiles: {side.dist.name}"
        _against_diagonal(panels[1 + k], side.ppf(uv[:, k]), data[:, k], title)
    _pp(panels[3], law.cdf(np.column_stack([*map(_unrounded_tops, data.T)])), data)
    uv = _spread(law.copula, uv, cells)
    _ranks_on_contours(panels[4], law.copula, uv)
    _residuals(panels[5], law.copula, uv)
    return figure
