"""A marker's first minutes, in real JupyterLab."""

import sys

import pytest
from playwright.sync_api import expect

from browser import chromium
from classes import class_with, flip_answer, grade, retext, solved
from commands import NBGRADER, TOKEN, jupyterlab, run, save, say
from gradschool.classroom.sample import LESSON, answered

pytestmark = pytest.mark.browser

LAB = [sys.executable, "-m", "jupyterlab", "--allow-root"]


def test_a_marker_autogrades_in_formgrader_and_sees_the_rubric(tmp_path):
    class_with(tmp_path, {})
    save(answered("01", solve=True), tmp_path / "submitted/s1/01_graph/01_graph.ipynb")
    with jupyterlab(LAB, tmp_path) as address, chromium() as page:
        page.goto(f"{address}/lab?token={TOKEN}")
        page.get_by_role("menuitem", name="Nbgrader").click()
        page.get_by_role("menuitem", name="Formgrader").first.click()
        expect(page.frame_locator("iframe").get_by_text("02_indexing")).to_be_visible()

        page.goto(f"{address}/formgrader/manage_submissions/01_graph")
        page.locator("td.autograde a").click()
        expect(page.get_by_text("Successfully autograded")).to_be_visible()
        assert (tmp_path / "autograded/s1/01_graph/gradschool.json").is_file()

        page.goto(f"{address}/formgrader/gradebook/01_graph/01_graph")
        page.goto(address + page.get_by_role("link", name="Submission #1").get_attribute("href"))
        expect(page.get_by_text("Rubric")).to_be_visible()
        expect(page.get_by_text("cube_slope: passes every test")).to_be_visible()


def test_nothing_a_student_wrote_runs_as_script(tmp_path):
    trap = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'><svg onload='window.ran = 1'>"
    outputs = f"""
from IPython.display import HTML, SVG, Javascript, Markdown
trap = {trap!r}
display(HTML(trap), Markdown(trap), Javascript("window.ran = 1"), SVG("<svg onload='window.ran = 1'/>"))
verdict = dict.fromkeys("exercise kind message detail taught hidden sort_of_input".split(), trap)
display({{"application/vnd.gradschool.verdict.v1+json": verdict, "text/html": trap}}, raw=True)
print(trap)
def flip_backward(*_):
    raise ValueError(trap)
"""
    written = retext("<!-- Answer", lambda _: f"</pre>\n\n{trap} [link](javascript:ran=1) $x$ *my words*")
    class_with(tmp_path, {"s1": {f"{LESSON}/{trap[26:63]}.ipynb": solved(flip_answer(outputs), written)}})
    grade(tmp_path)
    its_own_page = "--GenerateFeedback.exporter_class=nbconvert.HTMLExporter"
    run(*NBGRADER, "generate_feedback", LESSON, its_own_page, cwd=tmp_path)
    run("cp", "-r", "feedback", "nbgraders", cwd=tmp_path)
    say(tmp_path, "feedback", LESSON)

    with jupyterlab(LAB, tmp_path) as address, chromium() as page:
        page.goto(f"{address}/lab?token={TOKEN}")
        page.goto(f"{address}/formgrader/gradebook/{LESSON}/{LESSON}")
        marking = address + page.get_by_role("link", name="Submission #1").get_attribute("href")
        pages = [
            (tmp_path / x / "s1" / LESSON / f"{LESSON}.html").as_uri() for x in ("feedback", "nbgraders")
        ]
        for url in (marking, *pages):
            page.goto(url)
            expect(page.get_by_text(f"{trap} [link](javascript:ran=1) $x$ *my words*")).to_be_visible()
            expect(page.get_by_text(f"ValueError: {trap}")).to_be_visible()
            assert page.evaluate("window.ran") is None
            assert page.locator("[onerror], [onload]").count() == 0
