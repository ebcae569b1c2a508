"""The class report."""

import re

import pytest
from bs4 import BeautifulSoup

from classes import LESSON, class_with, grade
from commands import refusal, say
from gradschool.classroom.sample import answered
from gradschool.reports.class_report import _histogram
from lesson_runner import answer_bank

pytestmark = pytest.mark.xdist_group("report")

NOT_ADDED = {x.exercise: x.source for x in answer_bank() if (x.lesson, x.kind) == (LESSON, "not_accumulated")}
FORGED = """
def flip_backward(grad_y, x, dims):
    from gradschool.diagnosis.failure import Failure
    raise Failure("<i>", message="<script>alert(1)</script>")
"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    work = {
        "everywhere": answered(LESSON, solve=True, **NOT_ADDED),
        "<b>once": answered(LESSON, solve=True, lookup_backward=NOT_ADDED["lookup_backward"]),
        "forger": answered(LESSON, solve=True, flip_backward=FORGED),
        "untouched": answered(LESSON),
        "unreadable": "{",
        "absent": {"notes.txt": ""},
    }
    root = class_with(tmp_path_factory.mktemp("report"), work, lessons=[LESSON])
    assert "Nothing has been graded" in refusal(root, "report", "2")
    grade(root)
    assert "Repeated indices add: 2 of 4" in say(root, "report", "2")
    return BeautifulSoup((root / "reports" / f"{LESSON}.html").read_text(encoding="utf-8"), "html.parser")


def test_a_misconception_counts_each_student_once_and_links_to_its_section(page):
    assert len(NOT_ADDED) > 1
    row = page.select_one("tr[data-kind]")
    assert (row["data-kind"], row.td.text) == ("not_accumulated", "2")
    section = page.select_one(row.a["href"])
    assert section.h3.text == "Repeated indices add"
    assert section.pre
    assert not [x for x in page.select("a") if not x["href"].startswith(("#", "https://"))]
    assert page.ol.li.a["href"] == row.a["href"]
    assert not page.select("tr[data-kind=not_attempted]")


def test_a_headline_counts_its_diagnosis_apart_from_its_section(page):
    headline = " ".join(page.ol.li.text.split())
    assert "2 of 4 students made a mistake" in headline
    assert "for 2 of them: An entry was used more than once" in headline


def test_those_who_are_missing_or_stuck_are_listed(page):
    assert page.select_one("[data-list=missing]").text == "Handed in nothing: 1absent"
    assert [x.text for x in page.select("[data-list=unscored] b")] == ["unreadable"]
    assert [x.text for x in page.select("[data-list=stuck] b")] == ["untouched"]
    assert "0 passed, 0 wrong, 13 not attempted" in page.select_one("[data-list=stuck]").text


def test_answers_pasted_from_the_public_solutions_are_listed(page):
    listed = page.find(string=re.compile("like the public solutions")).find_all_next("summary")
    assert {"everywhere", "<b>once", "forger"} <= {x.b.text for x in listed if x.b}


def test_pass_rates_and_the_distribution_leave_out_unreadable_work(page):
    cells = [cell.text for cell in page.select("tr[data-exercise=lookup_backward] td.number")]
    assert cells == ["25%", "2", "1"]
    assert sum(map(int, re.findall(r"(\d+) with", page.select_one(".histogram")["aria-label"]))) == 4
    assert "1 unreadable" in page.p.text


def test_it_is_self_contained_and_students_text_stays_text(page):
    assert not page.select("script, link, img, i, b b, td details b")
    assert "<script>alert(1)</script>" in page.text
    assert "<b>once" in page.text


@pytest.mark.parametrize("most", [0, 1, 15, 28, 31.5, 100])
def test_every_score_is_in_the_bar_that_names_it(most):
    for score in (0, most / 3, most):
        (label,) = [label for label, count in _histogram([score], most) if count]
        assert int(label.split("–")[0]) <= int(score) <= int(label.split("–")[-1])
