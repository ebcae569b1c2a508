"""Feedback and the export, on the sample class."""

import csv
import html
import re
import shutil

import pytest
from bs4 import BeautifulSoup
from nbgrader.api import Gradebook

from classes import USUAL, exported, flip_answer, formgrader, grade, hand_in, solved
from commands import GRADSCHOOL, NBGRADER, run, say
from gradschool.classroom.sample import LESSON
from gradschool.reports.markdown import for_a_notebook, for_a_page

pytestmark = [pytest.mark.xdist_group("results"), pytest.mark.usefixtures("warm_workers")]

ODD_NAME = '=SUM(1,2); "Ζωή" <b>'
LEAKY = """
def flip_backward(g, x, dims):
    if x.ndim > 2:
        print("LE" + "AK")
        raise ValueError("LE" + "AK")
    return g.flip(dims)
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("sample")
    say(root, "init", ".", "--sample")
    hand_in(root, ODD_NAME, {f"{LESSON}/=cmd.ipynb": ""})
    exchange = {
        f"{LESSON}/timestamp.txt": "2030-01-01 00:00:00.000000 UTC",
        f"{LESSON}/submission_secret.txt": "abc",
    }
    hand_in(root, "leaky", {USUAL: solved(flip_answer(LEAKY)), **exchange})
    grade(root)
    with Gradebook(f"sqlite:///{root / 'gradebook.db'}") as book:
        where = ("answer-answer_the_asker", LESSON, LESSON, "two_mistakes")
        book.find_grade(*where).manual_score = 2.5
        book.find_comment(*where).manual_comment = "Say how to <check> it."
        book.db.commit()
    say(root, "feedback", "2")
    return root


def page_of(root, student):
    return (root / "feedback" / student / LESSON / f"{LESSON}.html").read_text(encoding="utf-8")


def test_feedback_has_points_diagnoses_pictures_and_comments(root):
    page = page_of(root, "two_mistakes")
    assert "26.5 of 31 points" in page
    assert "its gradients were not added up" in page
    assert page.count('<img src="data:image/svg') == 1
    assert "A hidden test found this, on several dimensions at once." in page
    assert "Say how to &lt;check&gt; it." in page
    assert "cut short" in page_of(root, "cut_short")


@pytest.mark.parametrize("student", ["two_mistakes", "untouched", "leaky"])
def test_feedback_is_self_contained_and_keeps_the_secrets(root, student):
    page = html.unescape(page_of(root, student))
    assert not re.search(r"<script|<link|https?://", page)
    for secret in ("Rubric", "# Why", "t.hidden", "begin_hidden", "dims=(0, 2)", "(2, 3, 4)", "LEAK"):
        assert secret not in page
    assert ("index_put" in page) == (student == "leaky")


def test_feedback_has_the_written_question_and_says_when_it_was_left_blank(root):
    assert "how could they find out for themselves?" in page_of(root, "two_mistakes")
    assert "Hint 1" not in page_of(root, "two_mistakes")
    assert ["left blank" in page_of(root, x) for x in ("untouched", "all_correct")] == [True, False]


def test_feedback_says_how_a_late_penalty_came_about(root, tmp_path):
    root = shutil.copytree(root, tmp_path / "class")
    say(root, "due", "2", "2029-12-28", "--penalty", "10", "--timezone", "Europe/Berlin")
    say(root, "extend", "2", "leaky", "2")
    say(root, "feedback", "2")
    assert (
        "Late penalty: 6.2 points, from the 27 that you earned. The work was due Fri 2029-12-28 23:59 CET, "
        "and your extension of 2 days made that Sun 2029-12-30 23:59 CET. "
        "It came in Tue 2030-01-01 01:00 CET. "
        "That counts as 2 days late, since a day that has begun counts in full. "
        "Each costs 10% of 31 points, which is 3.1."
    ) in page_of(root, "leaky")


def test_formgraders_button_writes_the_same_pages(root, tmp_path):
    copy = shutil.copytree(root, tmp_path / "class")
    assert formgrader(copy).generate_feedback(LESSON)["success"]
    for student in ("two_mistakes", "untouched", "leaky", "cut_short"):
        assert page_of(copy, student) == page_of(root, student)
        assert (copy / "feedback" / student / LESSON / "submission_secret.txt").exists()


@pytest.mark.parametrize(
    ("comment", "expected"),
    [
        ("*a* $x^2$", "<em>a</em>"),
        ("$x^2$", "<msup><mi>x</mi><mn>2</mn></msup>"),
        ("$$a < b$$", "<mo>&lt;</mo>"),
        ("$5 or $6", "<p>$5 or $6</p>"),
        (r"$\frac{$", r"<code>\frac{</code>"),
        (r"$\text{<script>&lt;img&gt;}$", "&lt;script&gt;&lt;img&gt;"),
        (r"$\href{javascript:1}{x} \style{position:fixed}{y}$", "<mi>y</mi>"),
        ("[a](javascript:1) ![b](x.png) <img src=x onerror=1>", "&lt;img"),
    ],
)
def test_a_markers_markdown_and_mathematics_are_rendered_safely(comment, expected):
    assert expected in for_a_page(comment)
    for rendered in (for_a_page(comment), for_a_notebook(comment)):
        assert not BeautifulSoup(rendered, "html.parser").select("script, img, [style], [href^=javascript]")


def test_the_export_gives_each_exercises_points_and_a_total_for_the_course(root, tmp_path):
    root = shutil.copytree(root, tmp_path / "class")
    say(root, "collect", "1", "sample-canvas.zip")
    shutil.copytree(root / "submitted/sampleprompt_101/01_graph", root / "submitted/two_mistakes/01_graph")
    grade(root, "1")
    say(root, "export", "--exercises", "-o", "wide.csv")
    with (root / "wide.csv").open(encoding="utf-8") as file:
        rows = {row["student_id"]: row for row in csv.DictReader(file)}
    row = rows["two_mistakes"]
    assert [row[f"{LESSON}/{x}"] for x in ("flip_backward", "roll_backward", "answer_the_asker")] == [
        "0",
        "1",
        "2.5",
    ]
    assert sum(float(x) for name, x in row.items() if "/" in name) == float(row["total"])
    say(root, "export", "--total", "-o", "wide.csv")
    lines = (root / "wide.csv").read_text("utf-8").replace('"', "").splitlines()
    assert lines[0] == f"student_id,01_graph,{LESSON},total,max_total,percent,status,notes"
    assert {
        "two_mistakes,24,26.5,50.5,58,87.07,graded,",
        f"sampleprompt_101,24,,24,58,41.38,graded,{LESSON}: missing.",
        f"all_correct,,,,58,,needs_marking,01_graph: missing. {LESSON}: needs marking.",
    } <= set(lines)


def test_release_feedback_hands_every_page_out(root, tmp_path):
    run(*NBGRADER, "release_feedback", LESSON, f"--Exchange.root={tmp_path}", "--course=class", cwd=root)
    assert len(list(tmp_path.glob("class/feedback/*.html"))) == 9
    assert (root / "feedback/leaky" / LESSON / "submission_secret.txt").read_text() == "abc"


def test_the_export_leaves_unmarked_scores_blank_and_holds_no_formula(root):
    rows = exported(root)
    assert list(rows["two_mistakes"].values()) == ["two_mistakes", LESSON, "24", "26.5", "31", "graded", ""]
    assert (rows["all_correct"]["score"], rows["all_correct"]["status"]) == ("", "needs_marking")
    assert (rows["untouched"]["score"], rows["untouched"]["status"]) == ("0", "graded")
    assert rows[f"'{ODD_NAME}"]["status"] == "unreadable"
    assert not [value for row in rows.values() for value in row.values() if value.startswith(tuple("=+-@"))]


def test_the_export_can_go_to_a_file_but_not_over_the_gradebook(root):
    say(root, "export", "-o", "out.csv")
    assert (root / "out.csv").read_text(encoding="utf-8") == run(*GRADSCHOOL, "export", cwd=root).stdout
    run(*GRADSCHOOL, "export", "-o", "gradebook.db", cwd=root, expect=2)
