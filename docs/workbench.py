"""Draw docs/workbench.png. Run `python -m docs.workbench` in the project's folder."""

from pathlib import Path

from tests.gui.driving import LAPTOP, Tab, chromium, workbench

with workbench() as server, chromium() as browser:
    tab = Tab(browser.new_context(viewport=LAPTOP), server.link)
    tab.text("A sensor log").click()
    tab.sees("Missing values")
    tab.click("Fit")
    tab.sees("Summary")
    tab.settle()
    tab.page.mouse.move(0, 0)
    tab.page.wait_for_timeout(1000)  # for the button's ripple
    tab.page.screenshot(path=Path(__file__).with_suffix(".png"))
