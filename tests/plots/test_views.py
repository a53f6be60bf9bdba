import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import latentia
from latentia import plots, pmc
from latentia.exceptions import InputError
from latentia.plots.catalogue import views
from tests.plots import gallery

HOSTILE = ["<script>alert(1)</script>", "=1+1", "$x^$"]
NOT_VIEWS = {
    "animation",
    "check_figure_path",
    "png",
    "regimes",
    "save_figure",
    "state_colours",
    "to_pyplot",
}
NAMES = sorted(set(plots.__all__) - NOT_VIEWS)


def texts(figure):
    """What the figure writes, as it is laid out."""
    FigureCanvasAgg(figure).draw()
    found = [text for legend in figure.legends for text in legend.get_texts()]
    for axes in (axes for axes in figure.axes if axes.axison):
        found += [axes._left_title, *axes.texts]
        for axis in (axes.xaxis, axes.yaxis):
            found += [axis.label, *(tick.label1 for tick in axis._update_ticks())]
    return [text for text in found if text.get_visible() and text.get_text()]


def faults(figure):
    """The texts that are cut off, or that overlap."""
    boxes = [
        (text.get_text(), text.get_window_extent().padded(-1))
        for text in texts(figure)
        if text.get_rotation() % 90 == 0
    ]
    cut = [text for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4]
    return cut + [
        (a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)
    ]


@pytest.mark.parametrize("name", NAMES)
def test_every_view_is_legible_and_not_held_by_pyplot(name):
    (view,), held = [view for view in gallery.examples() if view.name == name], pyplot.get_fignums()
    figure = view.draw()
    assert faults(figure) == []
    assert any(axes.get_xlabel() or axes.get_xticklabels() for axes in figure.axes)
    assert pyplot.get_fignums() == held


def test_the_gallery_is_current():
    assert gallery.PAGE.read_text(encoding="utf-8") == gallery.markdown()
    assert sorted(path.stem for path in (gallery.ROOT / "docs/figures").iterdir()) == NAMES


@pytest.mark.parametrize("scene", [gallery.picture, gallery.sensor])
def test_a_views_code_draws_it(scene):
    for view in views(**scene())[-3:]:
        again = eval(view.code, {"plots": plots, **scene()})
        assert plots.png(again, 30) == plots.png(view.draw(), 30)


def test_the_catalogue_lists_only_what_is_at_hand(tmp_path):
    assert views() == []
    assert [view.code for view in views(data=[1.0, 2.0], names={"data": "y"})] == [
        "plots.overview(y)"
    ]
    loaded = latentia.load(gallery.growth()["result"].save(tmp_path / "model.toml"))
    assert [view.name for view in views(loaded)] == ["candidates"]
    with pytest.raises(InputError, match="modle"):
        views(modle=None)


@pytest.mark.parametrize("view", [plots.margins, plots.classification])
def test_a_view_keeps_to_the_place_of_a_given_axis(view):
    figure = Figure(figsize=(9, 8), layout="constrained")
    mine, given = figure.subplots(2)
    assert view(gallery.growth()["result"], ax=given) is figure
    FigureCanvasAgg(figure).draw()
    others = [axes for axes in figure.axes if axes is not mine]
    assert not mine.has_data()
    assert all(axes.has_data() and axes.bbox.y1 < mine.bbox.y0 for axes in others)


def test_threads_draw_the_same_pixels():
    listed = views(**gallery.growth())[:2] * 2
    with ThreadPoolExecutor(4) as pool:
        drawn = list(pool.map(lambda view: plots.png(view.draw(), 30), listed))
    assert drawn == [plots.png(view.draw(), 30) for view in listed[:2]] * 2


def test_plot_hands_its_figure_to_pyplot_in_the_main_thread_only():
    result, held = gallery.growth()["result"], pyplot.get_fignums()
    (thread := threading.Thread(target=result.plot)).start()
    thread.join()
    assert pyplot.get_fignums() == held
    figure = result.plot()
    assert figure is pyplot.gcf()
    pyplot.close(figure)


def test_a_long_series_keeps_its_spikes_in_few_points(rng):
    y, spikes = rng.integers(2, size=1_000_000).astype(float), [0, 123_457, 999_999]
    y[spikes], y[500_000:510_000] = [9, -7, 8], np.nan
    points = plots.overview(y).axes[0].collections[0].get_offsets()
    assert len(points) < 7000
    assert points[np.abs(points[:, 1].filled(0)) > 1].tolist() == [[n, y[n]] for n in spikes]


def test_hostile_names_stay_text(rng):
    states = np.repeat([0, 1, 0, 1], 40)
    data = pd.DataFrame(3 * states[:, None] + rng.standard_normal((160, 3)), columns=HOSTILE)
    data.iloc[50:55], data.index = np.nan, pd.Index([f"$_{n}^$" for n in range(160)], name="$t^$")
    labels = pd.Series(np.array(["$a^$", "_b"])[states], data.index).where(np.arange(160) % 9 == 0)
    result = latentia.fit(data, 2, margins="norm", copulas=None, labels=labels)
    for view in views(result, imputation=result.impute(), forecast=result.forecast(3)):
        assert faults(view.draw()) == [], view.name  # and read as mathematics, $x^$ would raise
    written = {
        text.get_text().replace("\n", "").replace(r"\$", "$")
        for text in texts(plots.classification(result))
    }
    assert {*HOSTILE, "$t^$", "$a^$", "_b"} <= written


def test_whole_true_states_are_named_without_decimals():
    figure = plots.overview([1.0, 2.0, 8.0, 9.0], truth=[1.0, 1.0, 2.0, 2.0])
    keys = [text.get_text() for text in figure.legends[0].get_texts()]
    assert keys == ["true state 1", "true state 2"]


def test_errors_are_counted_after_matching_the_labels():
    scene = gallery.run()
    found = pmc.classify(scene["model"], scene["data"])[0]
    truth = np.where(np.arange(1000) < 30, found, 1 - found)
    for labels in (truth, np.array(["wet", "dry"])[truth]):
        figure = plots.classification(scene["model"], scene["data"], truth=labels)
        assert figure.legends[0].get_texts()[-1].get_text() == "errors: 3.00% of rows"


def test_every_draw_is_a_path_of_the_posterior():
    scene = gallery.run()
    mesh = plots.posterior_draws(scene["model"], scene["data"], count=60).axes[2].collections[0]
    second = np.isclose(mesh.get_array(), plots.state_colours(2)[1]).all(axis=2)
    probs = pmc.classify(scene["model"], scene["data"])[1]
    assert np.abs(second.mean(axis=0) - probs[:, 1]).mean() < 0.02


def test_a_forecast_lies_on_its_dates():
    result, laws = (gallery.sensor()[key] for key in ("result", "forecast"))
    table = laws.to_frame()
    points = plots.forecast(laws, data=result).axes[0].collections[-2].get_offsets()
    assert np.allclose(
        points, np.column_stack([dates.date2num(table.index), table["mean"]]), rtol=1e-12
    )


def test_a_covariates_curve_has_its_slope():
    result = gallery.sensor()["result"]
    x, y = plots.effects(result).axes[0].lines[0].get_data()
    slope = result.standard_errors().filter(like="location[wind]", axis=0)["estimate"].iloc[0]
    assert np.diff(y) / np.diff(x) == pytest.approx(slope)
    assert slope == pytest.approx(-1, abs=0.1)


def test_angles_turn_about_their_centre(rng):
    result = latentia.fit(rng.vonmises(3, 4, 300), 1, margins="vonmises", copulas=None)
    fitted, observed = plots.pp_qq(result).axes[1].lines[0].get_data()
    assert np.abs(fitted - observed)[5:-5].max() < 0.3


def test_a_state_keeps_its_colour_among_any_number():
    colours = plots.state_colours(32)
    assert len(np.unique(colours, axis=0)) == 32
    assert all((plots.state_colours(k) == colours[:k]).all() for k in (1, 8, 9, 12))


def test_an_animation_has_a_frame_for_each_iterate(tmp_path):
    data = gallery.run()["data"][:200]
    trace = pmc.sem(gallery.TRUTH, data, {"max_iter": 2})[1]
    plots.animation(trace, data).save(tmp_path / "run.gif", "pillow", dpi=30)
    with Image.open(tmp_path / "run.gif") as film:
        assert film.n_frames == len(trace) == 2


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.classification(gallery.TRUTH), "needs its data"),
        (lambda: plots.classification([1.0, 2.0]), "expected a PMCModel"),
        (lambda: plots.overview([1.0, 2.0], truth=[0, 1, 1]), "true states have the shape"),
        (lambda: plots.overview([1.0, 2.0], ax="left"), "one Matplotlib axis"),
        (lambda: plots.dashboard(pmc.IceTrace()), "trace of a run"),
        (lambda: plots.imputation(pmc.impute(gallery.TRUTH, [1.0, 2.0])), "no value is missing"),
    ],
)
def test_what_cannot_be_drawn_is_explained(draw, message):
    with pytest.raises(InputError, match=message):
        draw()
