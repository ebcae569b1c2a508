"""The report and the feedback, as they look in a browser."""

import sys
import zipfile

import pytest
from playwright.sync_api import expect

from browser import chromium, open_notebook, photograph
from classes import (
    LESSON,
    WRONG_FLIP,
    book_of,
    class_with,
    download,
    flip_answer,
    grade,
    mark,
    retext,
    solved,
)
from commands import TOKEN, jupyterlab, say
from gradschool.classroom.sample import answered

pytestmark = pytest.mark.browser

STUDENT = f"{'averylongname' * 6}_101"
TRAP = "<img src=x onerror='window.ran = 1'> $1 *or* $2"
IGNORES_UPSTREAM = "def roll_backward(grad_y, x, *_):\n    return torch.ones_like(x)"


def test_pages_fit_a_phone_and_work_inside_jupyterlab(tmp_path):
    root = class_with(
        tmp_path, {"other": answered(LESSON, roll_backward=IGNORES_UPSTREAM)}, ["01_graph", LESSON]
    )
    work = solved(flip_answer(WRONG_FLIP), retext("<!-- Answer", lambda _: f"</pre>\n\n{TRAP}"))
    say(root, "collect", "2", download(root, {f"{STUDENT}_9001_hw.ipynb": work}))
    grade(root)
    mark(root, STUDENT, 2)
    with book_of(root) as book:
        comment = book.find_comment("answer-answer_the_asker", LESSON, LESSON, STUDENT)
        comment.manual_comment = f"**Nearly**: $a<b$.\n\n$${'x^2 + ' * 30}1$$\n\n{TRAP[:36]}"
        book.db.commit()
    say(root, "report", "2")
    say(root, "feedback", "2", "--format", "canvas", "-o", "back.zip")
    with zipfile.ZipFile(root / "back.zip") as archive:
        (root / "hw.ipynb").write_bytes(archive.read(archive.namelist()[0]))

    with chromium(375, 700) as page:
        for path in (f"reports/{LESSON}.html", f"feedback/{STUDENT}/{LESSON}/{LESSON}.html"):
            page.goto((root / path).as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(x => x.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") == 375
            expect(page.locator("math").first).to_be_visible()
        shown, drawn = page.locator(".picture img").evaluate(
            "x => [x.getBoundingClientRect().width, x.naturalWidth]"
        )
        assert shown > 0.8 * drawn > 300

    lab = [sys.executable, "-m", "jupyterlab", "--allow-root"]
    with jupyterlab(lab, root) as address, chromium() as page:
        page.goto(f"{address}/lab/tree/reports/{LESSON}.html?token={TOKEN}")
        report = page.frame_locator("iframe")
        report.get_by_role("link", name="A vector times the Jacobian").first.click()
        expect(report.get_by_role("heading", name="A vector times the Jacobian")).to_be_in_viewport()
        photograph(page, "report-in-jupyterlab")

        notebook = open_notebook(page, address, "hw.ipynb")
        expect(notebook.cell('<h2 class="tex2jax_ignore mathjax_ignore">2 ').locator("img")).to_be_visible()
        photograph(page, "feedback-notebook-picture")
        written = notebook.cell('<h2 class="tex2jax_ignore mathjax_ignore">14 ')
        expect(written.get_by_text(TRAP)).to_be_visible()
        expect(written.locator("mjx-container")).to_have_count(2)
        photograph(page, "feedback-notebook-comment")
        assert not written.locator("img").count()
        assert page.evaluate("window.ran") is None
