"""From a file to a result, in headless Chromium."""

import json
import re
import shutil
import tomllib

import numpy as np
import pandas as pd
import psutil
import pytest
from PIL import Image
from playwright.sync_api import expect

import latentia
from tests.gui.driving import Tab

HOSTILE = ["<script>alert(1)</script>", "=1+1", "$x^$"]
STATES = np.arange(240) // 30 % 2
WINDOW = """() => {
    const {start, end} = getElement(document.querySelector('.chart')).chart.getOption().dataZoom[0];
    return [start, end];
}"""


@pytest.fixture
def log(tmp_path, rng):
    """Two regimes, with five holes, whose columns have hostile names."""
    y = 6 * STATES + rng.normal(size=len(STATES))
    y[[10, 11, 12, 100, 101]] = np.nan
    hours = pd.date_range("2025-01-01", periods=len(y), freq="h")
    table = pd.DataFrame(dict(zip(HOSTILE, [y, hours, rng.normal(size=len(y))], strict=True)))
    table.to_csv(path := tmp_path / "log.csv", index=False)
    return path


def fit(tab):
    tab.click("Fit")
    tab.sees("Summary")
    tab.settle()


def test_a_series_with_gaps_and_hostile_names(tab, log):
    tab.open(log)
    expect(tab.page.get_by_role("columnheader")).to_have_text(HOSTILE)
    tab.pick("Data columns", HOSTILE[0])
    tab.pick("Time", HOSTILE[1])
    tab.sees("Missing values: 5.")
    fit(tab)
    tab.sees(f"2 states in {HOSTILE[0]}")
    states = pd.read_csv(tab.download("Each row's state"))
    assert list(states)[:3] == ["'=1+1", HOSTILE[0], "state"]
    assert (states["state"] == STATES).all()

    tab.page.get_by_role("img", name="The series").hover(position={"x": 500, "y": 100})
    tab.page.mouse.wheel(0, -500)
    tab.page.wait_for_function(f"({WINDOW})()[0] > 0")
    start, end = tab.page.evaluate(WINDOW)
    tab.page.mouse.down()
    tab.page.mouse.move(1200, 200, steps=4)
    tab.page.mouse.up()
    tab.page.wait_for_function(f"({WINDOW})()[0] < {start}")
    assert end - start < 100

    tab.go_to("Analyse")
    tab.click("Fill the gaps")
    tab.sees("5 cells were filled")
    filled = pd.read_csv(tab.download("gaps filled"))
    assert list(filled)[-2:] == ["'=1+1", "$x^$"]
    assert filled[HOSTILE[0]][[10, 11, 12, 100, 101]].to_numpy() == pytest.approx(
        [0, 0, 0, 6, 6], abs=1
    )
    tab.field("Rows ahead").fill("3")
    tab.click("Forecast")
    expect(tab.page.get_by_role("img", name="Forecast")).to_be_visible()
    assert pd.read_csv(tab.download("Forecast")).iloc[-1, 0] == "2025-01-11 02:00:00"

    tab.go_to("Figures")
    expect(tab.page.get_by_role("img", name=re.compile("Regimes"))).to_be_visible()
    assert tab.saved(lambda: tab.click("PDF")).read_bytes().startswith(b"%PDF")
    tab.go_to("Python")
    tab.sees("result = latentia.fit(data, seed=0)")
    tab.sees("'log.csv'")

    tab.go_to("Model")
    tab.click("Estimate")
    tab.answer("Replace the results")
    tab.sees(went := re.compile(r"went from (\S+) to (\S+)\."))
    start, end = map(float, went.search(tab.text(went).inner_text()).groups())
    assert end >= start


def test_an_image(tab, tmp_path, rng):
    truth = np.hypot(*(np.indices((40, 48)) - 20)) < 12
    pixels = np.clip(80 + 90 * truth + rng.normal(0, 25, truth.shape), 0, 255)
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "disc.png")
    Image.fromarray(truth.astype(np.uint8)).save(tmp_path / "truth.png")
    tab.open(tmp_path / "disc.png")
    fit(tab)
    expect(tab.page.get_by_role("img", name="Summary")).to_be_visible()
    with tab.page.expect_file_chooser() as chooser:
        tab.click("Open true labels…")
    chooser.value.set_files(tmp_path / "truth.png")
    expect(tab.page.get_by_role("img", name="Against the true states")).to_be_visible()
    with Image.open(tab.download("Each pixel's state")) as labels:
        wrong = np.mean(np.asarray(labels) != truth)
    assert wrong < 0.02
    tab.sees(f"Error rate: {wrong:.2%}")
    tab.text("Ignore colour").click()
    tab.answer("Go back")
    expect(tab.page.get_by_role("checkbox", name="Ignore colour")).not_to_be_checked()
    (figure := tab.page.get_by_role("img", name="Summary")).click()
    expect(figure).to_have_css("max-height", "none")


def test_a_table_of_trials(tab, server, tmp_path):
    drawn = latentia.cognitive.rw1a1b_sim([[4 + n / 2, 0.3] for n in range(8)], seed=0)
    who, block, _ = np.indices(np.shape(drawn["choices"])).reshape(3, -1)
    keys = np.where(np.ravel(drawn["choices"]) == "A", "left", "right")
    table = pd.DataFrame(
        {"subject": who, "block": block, "key": keys, "won": drawn["rewards"].ravel()}
    )
    table.to_csv(tmp_path / "study.csv", index=False)
    tab.open(tmp_path / "study.csv")
    tab.pick("Models", "rw1a1b: Rescorla–Wagner learning with one rate")
    tab.pick("choices", "key")
    tab.click("Fit")
    tab.complains("Choose the columns for “rewards”.")
    tab.pick("rewards", "won")
    tab.click("Fit")
    tab.complains("in the column's “codes”")
    tab.field("choices codes").fill("left, right")
    tab.text("Each parameter").click()
    tab.field("Highest").fill("50")
    fit(tab)
    tab.sees("rw1a1b: 8 subjects, 576 trials")
    roles = {
        "columns": {"choices": "key", "rewards": "won"},
        "codes": {"choices": ["left", "right"]},
        "ranges": {"beta": (0, 50)},
    }
    direct = latentia.fit_subjects(tmp_path / "study.csv", "rw1a1b", **roles).subjects
    subjects = pd.read_csv(tab.download("Each subject's estimates"))
    assert subjects["alpha"].to_numpy() == pytest.approx(direct["alpha"].to_numpy())
    tab.go_to("Analyse")
    tab.click("Predictive check")
    expect(tab.page.get_by_role("img", name="Predictive check")).to_be_visible()
    tab.go_to("Fit")
    report = tab.download("Report").read_text()
    assert "study.csv" in report
    assert str(server.scratch) not in report

    tab.pick("Models", "glmhmm: Logistic regression whose weights switch between strategies")
    tab.field("states").fill("3")
    expect(tab.page.get_by_role("heading", name="p_stay_2")).to_be_visible()
    tab.field("switches").fill("odd")
    tab.complains("switches")
    tab.pick("Models", "glmhmm: Logistic regression whose weights switch between strategies")
    tab.open(shutil.copy(tmp_path / "study.csv", tmp_path / "next.csv"))  # the report was saved
    tab.pick("Models", "logit_decay: Logistic regression on predictors that linger")
    tab.pick("X (any columns, or numbers)", "block")
    tab.pick("Y", "won")
    tab.field("decay").fill("onestep")
    tab.pick("Blocks, in which learning starts afresh", "block")  # off
    fit(tab)
    tab.go_to("Python")
    tab.sees("'block': []")
    tab.sees("options={'decay': 'onestep'}")


def test_results_are_not_lost_silently_and_follow_the_columns(tab, log, tmp_path):
    def charted():
        tab.go_to("Data")
        tab.page.wait_for_function("getElement(document.querySelector('.chart'))?.chart")
        options = "getElement(document.querySelector('.chart')).options"
        return tab.page.evaluate(f"{options}.yAxis[0].name")

    table = pd.read_csv(log).assign(id=np.repeat(["a", HOSTILE[0]], 120)).fillna(-99)
    table.to_csv(log, index=False)
    tab.open(log)
    tab.pick("Data columns", HOSTILE[0])
    tab.pick("Number of states", "2")
    tab.click("Fit")
    tab.pick("ID column, for several sequences", "id")  # most often, while the fit runs
    tab.sees("still those of the earlier columns")
    tab.sees("Summary")
    expect(tab.page.locator(".findings")).to_contain_text(
        "enter -99 in “Codes for a missing value”"
    )

    tab.upload(shutil.copy(log, tmp_path / "other.csv"))
    tab.sees("Unsaved results")
    tab.answer("Go back")
    tab.go_to("Model")
    for button in ("Simulate", "Classify", "Estimate", "Fit"):
        tab.click(button)
        tab.sees("Unsaved results")
        tab.answer("Go back")
    expect(tab.page.locator(".bar > .title")).to_contain_text("log.csv")

    tab.pick("Data columns", HOSTILE[2], HOSTILE[0])
    tab.click("Fit")
    tab.answer("Replace the results")
    tab.go_to("Result")
    tab.sees(f"2 states in {HOSTILE[2]}")
    tab.settle()
    assert charted() == HOSTILE[2]
    tab.go_to("Analyse")
    tab.pick("Sequence to forecast", HOSTILE[0])
    tab.upload(tmp_path / "other.csv")
    tab.answer("Clear the results")
    expect(tab.page.locator(".bar > .title")).to_contain_text("other.csv")


def test_editing_a_model(tab, server):
    tab.field("Prior from 0 to 0").fill("0.7")
    tab.complains("row 0 of A sums to 0.8")
    tab.field("Prior from 0 to 1").fill("0.3")
    expect(tab.text("sums to")).to_be_hidden()
    tab.click("Margin of state 1")
    tab.field("scale").fill("-1")
    tab.click("Apply")
    tab.complains("scale must be positive")
    tab.field("scale").fill("0.5")
    tab.answer("Apply")
    tab.pick("Variant", "HMC-DN: hidden chain, copulas")
    tab.click("Copula from 0 to 0")
    tab.pick("Family", "Gauss")
    tab.sees("tau lies between")
    tab.field("tau").fill("0.4")
    tab.answer("Apply")
    tab.pick("Estimator", "ICE")
    tab.sees("Copulas to choose among")
    tab.field("Most iterations").fill("0")
    tab.complains("“Most iterations”: input should be greater")
    tab.field("Most iterations").fill("4")

    tab.click("New model")
    tab.sees("edits that are not saved")
    tab.answer("Go back")
    with tab.page.expect_event("dialog"):
        tab.page.evaluate("setTimeout(() => location.reload())")
    assert tab.faults.pop() == "beforeunload"
    tab.click("Save to pump.toml")
    expect(tab.text("Unsaved edits")).to_be_hidden()
    saved = tomllib.loads(text := server.model.read_text())
    assert text.startswith("# The pump")
    assert saved["prior"]["A"] == [[0.7, 0.3], [0.2, 0.8]]
    assert saved["margins"][1]["params"] == {"loc": 4, "scale": 0.5}
    assert saved["copulas"][0] == {"i": 0, "j": 0, "name": "Gauss", "tau": 0.4}
    assert saved["ice"] == {"max_iter": 4}

    tab.field("Rows").fill("300")
    tab.click("Simulate")
    tab.sees("300 rows, 2 columns")
    tab.go_to("Model")
    tab.click("Estimate")
    tab.sees("Error rate")
    results = json.loads(tab.download("All results").read_text())
    model = latentia.pmc.PMCModel(server.model)
    trace = latentia.pmc.ice(model, latentia.pmc.simulate(model, 300, seed=0)[1])[1]
    assert results["estimation"]["log_liks"] == pytest.approx(trace.log_liks)
    tab.go_to("Model")
    tab.click("Undo")
    expect(tab.field("Prior from 0 to 0")).to_have_value("0.7")


def test_what_is_typed_ahead_of_the_server_is_kept(tab, tmp_path):
    (path := tmp_path / "study.csv").write_text("subject,key,won\n1,a,0\n1,b,1\n2,b,0\n2,a,1\n")
    tab.open(path)
    tab.pick("Models", "rw1a1b: Rescorla–Wagner learning with one rate")
    tab.text("Each parameter").click()
    expect(tab.field("Highest")).to_be_visible()  # the server opens the panel
    with tab.unanswered():
        tab.pick("rewards", "won")
        tab.field("Highest").fill("50")
        tab.menu("Models").get_by_role("option", name="rw2a1b").first.click()
        tab.page.keyboard.press("Escape")
        tab.field("choices codes").fill("a, b")
    expect(tab.page.get_by_role("heading", name="alpha_pos")).to_be_visible()
    expect(tab.field("Highest")).to_have_value("50")
    expect(tab.field("choices codes")).to_have_value("a, b")

    tab.go_to("Model")
    expect(tab.field("Name")).to_be_visible()
    with tab.unanswered():
        tab.pick("Variant", "HMC-DN: hidden chain, copulas")
        typed = {"Name": "well", "Prior from 0 to 0": "0.5", "Rows": "77", "Most iterations": "9"}
        for label, text in typed.items():
            tab.field(label).fill(text)
    tab.complains("row 0 of A sums to 0.6")
    tab.sees("Copulas: how a row depends")
    for label, text in typed.items():
        expect(tab.field(label)).to_have_value(text)


def test_the_start_up_model_is_in_the_page_as_it_is_sent(browser, server):
    with browser.new_context() as context:
        page = context.new_page()
        page.route_web_socket(re.compile("_nicegui_ws"), lambda socket: None)  # it never connects
        page.goto(server.link)
        expect(page.get_by_role("button", name="Save to pump.toml")).to_be_visible()


def test_cancelling_ends_the_process_and_keeps_earlier_results(tab, server, log):
    tab.open(log)
    tab.pick("Data columns", HOSTILE[0])
    tab.go_to("Model")
    tab.click("Classify")
    tab.sees("Summary")
    before = tab.download("Each row's state").read_text()
    tab.go_to("Model")
    tab.pick("Estimator", "SEM")
    tab.sees("Copulas to choose among")
    tab.field("Most iterations").fill("100000000")
    tab.click("Estimate")
    tab.answer("Replace the results")
    tab.sees(re.compile(r"Estimating: .*iteration \d+ of 100000000"))
    worker = max(psutil.Process(server.pid).children(), key=psutil.Process.create_time)
    tab.click("Cancel")
    tab.complains("Cancelled")
    worker.wait(timeout=30)
    assert tab.download("Each row's state").read_text() == before


def test_bad_files_and_separate_tabs(tab, server, tmp_path, log):
    files = {
        "broken.png": (b"\x89PNG\r\n\x1a\n nothing", "broken.png"),
        "broken.toml": (b"[model\n", "broken.toml is not a model file"),
        "huge.csv": (b"y\n" + b"1\n" * 2**20, "over the limit of 1 MB"),
        "latin.csv": (
            "débit\n1.5\noops\n3.5\n2.5\n".encode("cp1252"),
            "latin.csv: .*set “Encoding”",
        ),
    }
    for name, (content, message) in files.items():
        (tmp_path / name).write_bytes(content)
        tab.upload(tmp_path / name)
        tab.complains(re.compile(message))
        assert str(server.scratch) not in tab.page.content()
    tab.text("Reading the file").click()
    tab.field("Encoding").fill("cp1252")
    tab.click("Read again")
    tab.complains("line 3, column 'débit': 'oops' is not a number")
    tab.field("Codes for a missing value").fill("oops")
    tab.sees("Missing values: 1.")

    other = Tab(tab.page.context, server.link)
    other.go_to("Data")
    other.sees("Open a file…")
    assert "latin.csv" not in other.page.content()
    expect(other.page.locator(".q-btn-dropdown", has_text="Download")).to_be_disabled()


def test_the_browser_is_refused_without_the_link(browser, server):
    with browser.new_context() as context:
        page = context.new_page()
        socket = (
            server.link.replace("http", "ws") + "_nicegui_ws/socket.io/?EIO=4&transport=websocket"
        )
        connect = """link => new Promise(answer => Object.assign(new WebSocket(link),
            {onopen: () => answer("open"), onerror: () => answer("refused")}))"""
        assert page.evaluate(connect, socket) == "refused"  # from another origin
        assert page.goto(server.link.rsplit("/", 2)[0]).status == 403
        assert page.evaluate(connect, socket) == "open"
