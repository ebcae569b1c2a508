"""A learner's and a marker's first minutes, in real JupyterLab."""

import sys

import pytest
from playwright.sync_api import expect

from browser import Notebook, chromium
from commands import GRADSCHOOL, NBGRADER, TOKEN, answered, jupyterlab, run, save

pytestmark = pytest.mark.browser


def test_a_learner_fails_a_check_fixes_it_and_moves_a_widget(tmp_path):
    with jupyterlab([*GRADSCHOOL, "start", "--"], tmp_path) as address, chromium() as page:
        page.goto(f"{address}/?token={TOKEN}")
        page.get_by_role("link", name="02 · Gradients through").click()
        lesson = Notebook(page, "02_indexing.ipynb")
        expect(lesson.run("# Set-up: imports")).to_contain_text("Ready")

        header = "def flip_backward(grad_y, x, dims):\n    "
        lesson.run("# Answer: flip_backward", header + "return grad_y.flip(0)")
        verdict = lesson.run("# Test: flip_backward")
        expect(verdict).to_contain_text("the right numbers, in the wrong places")
        expect(verdict.get_by_alt_text("Outlined entries differ")).to_be_visible()
        expect(verdict).not_to_contain_text("Traceback")
        lesson.run("# Answer: flip_backward", header + "return grad_y.flip(dims)")
        expect(lesson.run("# Test: flip_backward")).to_contain_text("passes the visible tests")

        widget = lesson.run("# Demo: follow one entry")
        expect(widget.get_by_alt_text("y[0, 0] reaches x[0, 3]")).to_be_visible()
        widget.locator(".noUi-handle").press("ArrowRight")
        expect(widget.get_by_alt_text("y[0, 1] reaches x[0, 2]")).to_be_visible()
        widget.locator("select").select_option(label="x[1:, ::2]")
        expect(widget.get_by_alt_text("y[0, 1] reaches x[1, 2]")).to_be_visible()

        lesson.command("notebook:run-all-cells")
        expect(lesson.cell("# Demo: where you stand")).to_contain_text("1 of 13 exercises pass")


def test_a_marker_opens_formgrader_and_sees_the_rubric(tmp_path):
    run(*GRADSCHOOL, "init", ".", cwd=tmp_path)
    save(answered("01", solve=True), tmp_path / "submitted/s1/01_graph/01_graph.ipynb")
    run(*NBGRADER, "autograde", "01_graph", cwd=tmp_path)
    command = [sys.executable, "-m", "jupyterlab", "--allow-root"]
    with jupyterlab(command, tmp_path) as address, chromium() as page:
        page.goto(f"{address}/lab?token={TOKEN}")
        page.get_by_role("menuitem", name="Nbgrader").click()
        page.get_by_role("menuitem", name="Formgrader").first.click()
        expect(page.frame_locator("iframe").get_by_text("02_indexing")).to_be_visible()

        page.goto(f"{address}/formgrader/gradebook/01_graph/01_graph")
        page.goto(address + page.get_by_role("link", name="Submission #1").get_attribute("href"))
        expect(page.get_by_text("Rubric")).to_be_visible()
        expect(page.get_by_text("cube_slope: passes every test")).to_be_visible()
