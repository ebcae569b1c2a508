"""A learner's first sitting and their second, in real JupyterLab on a small screen."""

import re

import pytest
from nbformat import v4
from playwright.sync_api import expect

from browser import Notebook, chromium, open_notebook, photograph
from commands import GRADSCHOOL, TOKEN, jupyterlab, save
from gradschool import practice
from gradschool.classroom.sample import answered
from gradschool.lessons import workspace
from gradschool.lessons.catalog import find_lesson
from learner import FLIP, ONLY_MATRICES, read, write_answers
from lesson_runner import FIXED_LESSONS

pytestmark = [pytest.mark.browser, pytest.mark.xdist_group("one JupyterLab")]

STANDING = "# Demo: where you stand"
WIDGETS = re.compile(
    r"^show\.(explore|routes|vector_jacobian|\w+_stepper|\w+_explorer|gradient_path)\(",
    re.MULTILINE,
)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    root = tmp_path_factory.mktemp("learner")
    with jupyterlab([*GRADSCHOOL, "start", "--"], root) as address:
        yield address, root / "gradschool-work"


@pytest.fixture
def page(request):
    with chromium() as page:
        yield page
        photograph(page, request.node.name[:30])


def heading(page, text):
    return page.get_by_role("heading", name=text).filter(visible=True)


def test_a_first_sitting_needs_no_terminal(lab, page):
    page.goto(f"{lab[0]}/?token={TOKEN}")
    expect(heading(page, "Only an afternoon?")).to_be_visible()
    assert not page.evaluate("jupyterapp.listPlugins().some(id => /nbgrader|announcements/.test(id))")
    expect(page.get_by_role("menuitem", name="Nbgrader")).to_have_count(0)
    photograph(page, "contents")
    page.get_by_role("link", name="02 · Gradients through").click()
    lesson = Notebook(page, "02_indexing.ipynb")
    expect(page.get_by_role("link", name="Next: 03 · Writing your own backward")).to_be_in_viewport()
    expect(lesson.run("# Set-up: imports")).to_contain_text("Ready")

    verdict = lesson.run("# Test: flip_backward")
    expect(verdict).to_contain_text("not attempted")
    lesson.wait_until_idle()
    expect(verdict.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    photograph(page, "not attempted")

    lesson.run("# Answer: flip_backward", ONLY_MATRICES)
    verdict = lesson.run("# Test: flip_backward")
    expect(verdict).to_contain_text("A hidden test found this")
    expect(verdict.get_by_alt_text("Outlined entries differ")).to_be_visible()
    expect(verdict.get_by_text("Why:")).to_be_hidden()
    verdict.get_by_text("Show the worked solution").click()
    expect(verdict.get_by_text("Why:")).to_be_visible()
    photograph(page, "failed")
    verdict.get_by_role("link", name="Flip and roll").click()
    expect(heading(page, "Flip and roll")).to_be_in_viewport()

    lesson.run("# Answer: flip_backward", FLIP)
    verdict = lesson.run("# Test: flip_backward")
    verdict.get_by_text("Compare with the worked solution").click()
    expect(verdict.locator("pre")).to_have_count(2)
    photograph(page, "passed")

    expect(lesson.run("# Self-study: mark")).to_contain_text("Write your answer, save")
    lesson.cell("<!-- Answer")
    page.evaluate(
        "jupyterapp.shell.currentWidget.content.activeCell.model.sharedModel.setSource('My answer.')"
    )
    lesson.save()
    marking = lesson.run("# Self-study: mark")
    expect(marking).to_contain_text("A model answer.")
    for point in ("Point 1", "Point 3"):
        marking.get_by_label(point).check()
    expect(marking).to_contain_text("Your mark: 2 of 3.")
    photograph(page, "marking")

    standing = lesson.run(STANDING)
    expect(standing).to_contain_text("You gave it 2.")
    standing.get_by_role("link", name="Contents").click()
    Notebook(page, workspace.CONTENTS).command("notebook:run-all-cells")
    expect(page.get_by_role("row", name="02 · Gradients")).to_contain_text("1 of 28")
    expect(page.get_by_role("row", name="02 · Gradients")).to_contain_text("you gave it 2 of 3")
    photograph(page, "contents later")
    page.get_by_role("link", name="at exercise 3").click()
    expect(heading(page, "Exercise 3 ·")).to_be_in_viewport()


def test_a_handout_says_that_hidden_tests_remain(lab, page):
    address, folder = lab
    path = save(answered("02", flip_backward=ONLY_MATRICES), folder / "class" / "handout.ipynb")
    (path.parent / "gradschool").symlink_to(find_lesson("02").root / "autograder/gradschool")
    page.goto(f"{address}/lab/tree/class/handout.ipynb?reset&token={TOKEN}")
    lesson = Notebook(page, path.name)
    lesson.run("# Set-up: imports")
    lesson.run("# Answer: flip_backward")
    verdict = lesson.run("# Test: flip_backward")
    expect(verdict).to_contain_text("Hidden tests remain")
    expect(verdict).not_to_contain_text("solution")


def test_a_section_with_punctuation_in_another_lesson_is_one_click_away(lab, page):
    address, folder = lab
    code = """\
from gradschool import check

@check.exercise("mine", taught="04_padding#A gradient has its input's shape")
def _(t):
    t.require(False, "wrong_values", "it is wrong.")"""
    kernel = {"kernelspec": find_lesson("01").release.metadata.kernelspec}
    save(v4.new_notebook(cells=[v4.new_code_cell(code)], metadata=kernel), folder / "own.ipynb")
    open_notebook(page, address, "own.ipynb").run("from").get_by_role("link").click()
    expect(heading(page, "A gradient has its input's shape")).to_be_in_viewport()


def test_the_last_cell_after_a_restart_and_a_cell_that_stops_run_all(lab, page):
    address, folder = lab
    wrong = {x.name: f"def {x.name}(*_):\n    return 0" for x in find_lesson("01").exercises[2:-1]}
    notebook = read(
        write_answers(folder / "01_graph.ipynb", cube_slope="cube_slope = lambda x: 3 * x**2", **wrong)
    )
    notebook.cells.insert(3, v4.new_code_cell("%%explain\ntorch.ones(2, requires_grad=True).backward()"))
    save(notebook, folder / "my first lesson.ipynb")
    write_answers(folder / "01_graph.ipynb", cube_slope="")

    lesson = open_notebook(page, address, "my first lesson.ipynb")
    lesson.command("notebook:run-all-cells")
    lesson.cell(STANDING, at="center")
    lesson.command("notebook:run-cell-and-select-next")
    expect(page.get_by_text("1 of 11 exercises pass: 1 of 24 points.")).to_be_visible()
    expect(page.get_by_text("1 of 24 points", exact=True)).to_be_in_viewport()
    photograph(page, "standing")

    lesson.restart()
    lesson.cell(STANDING)
    lesson.command("notebook:clear-cell-output")
    lesson.command("notebook:run-cell-and-select-next")
    expect(page.get_by_text("1 of 24 points", exact=True)).to_be_in_viewport()
    cell = lesson.cell(STANDING)
    cell.get_by_role("link", name="3 ·").first.click()
    expect(heading(page, "Exercise 3 ·")).to_be_in_viewport()


def test_practice_shows_a_problem_names_the_wrong_step_and_moves_on(lab, page):
    first, notebook = practice.problem("indexing", 1, 1), open_notebook(page, lab[0], "practice.ipynb")
    notebook.run("# Set-up: imports")
    problem = notebook.run("# To choose")
    expect(problem.locator("pre").last).to_contain_text(f"def {first.name}(")
    expect(problem.get_by_text("Undo one step at a time")).to_be_hidden()
    photograph(page, "a practice problem")

    overwriting = first.solution().replace("index_add_", "index_copy_").replace("scatter_add_", "scatter_")
    verdict = notebook.run("# Your answer", f"{overwriting}\npractice.check_answer()")
    expect(verdict).to_contain_text("its gradients were not added up")
    expect(verdict.locator("img")).to_be_visible()
    expect(verdict.get_by_role("link", name="Repeated indices add")).to_be_visible()
    verdict.scroll_into_view_if_needed()
    photograph(page, "a wrong step")
    verdict = notebook.run("# Your answer", f"{first.solution()}\npractice.check_answer()")
    expect(verdict).to_contain_text("passes every test")
    expect(notebook.run("# To choose")).to_contain_text("level 2")
    expect(notebook.run("practice.show_progress").get_by_role("row", name="indexing")).to_contain_text(
        "Read about it"
    )


def test_every_widget_follows_its_controls_after_a_reload_and_keeps_its_first_frame(lab, page):
    address, folder = lab
    cells, beginnings = [], []
    for name in FIXED_LESSONS:
        code = [
            x.source for x in find_lesson(name).release.cells if x.source.startswith(("# Set-up", "# Demo"))
        ]
        last = max(place for place, source in enumerate(code) if WIDGETS.search(source))
        for source in code[: last + 1]:
            is_widget = WIDGETS.search(source)
            beginnings += [f"# {name} {source.splitlines()[0]}\n"] if is_widget else []
            cells.append(v4.new_code_cell(beginnings[-1] + source if is_widget else f"%%capture\n{source}"))
        # The next lesson would take the names that this one's widgets use.
        notebook = v4.new_notebook(
            cells=cells, metadata={"kernelspec": find_lesson(name).release.metadata.kernelspec}
        )
        save(notebook, folder / f"widgets {name}.ipynb")
        cells = []
    assert len(beginnings) >= 15

    for name in FIXED_LESSONS:
        lesson = open_notebook(page, address, f"widgets {name}.ipynb")
        lesson.command("notebook:run-all-cells")
        lesson.save()
        page.reload()
        lesson = Notebook(page, f"widgets {name}.ipynb")
        for number, beginning in enumerate(x for x in beginnings if name in x):
            cell = lesson.cell(beginning)
            live, still = cell.locator(".widget-html img"), cell.locator("[class^=gradschool-still] img")
            expect(live).to_have_attribute("src", first := still.get_attribute("src"))
            expect(still).to_be_hidden()
            if (menus := cell.locator("select:has(option + option)")).count():
                menus.first.select_option(index=1)
            else:
                slider = cell.locator(".noUi-handle").first
                at_end = slider.get_attribute("aria-valuenow") == slider.get_attribute("aria-valuemax")
                slider.press("ArrowLeft" if at_end else "ArrowRight")
            expect(live).not_to_have_attribute("src", first)
            photograph(page, f"widget {name} {number}")
        lesson.save()
        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")

    page.reload()
    cell = Notebook(page, f"widgets {name}.ipynb").cell(beginning)
    expect(cell.locator("[class^=gradschool-still] img")).to_be_visible()
    expect(cell.locator("[class^=gradschool-still] img")).to_have_attribute("src", first)
    photograph(page, "widget with no kernel")
