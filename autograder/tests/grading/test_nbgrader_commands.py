"""A class folder, driven by nbgrader's own commands."""

import csv
import re

import nbformat
import pytest
from nbgrader.api import Gradebook

from classes import class_with, feedback_text
from commands import GRADSCHOOL, NBGRADER, run, save
from gradschool.classroom.sample import answered
from gradschool.lessons.catalog import find_lesson

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("classroom")]

LESSON = "02_indexing"
FAILS_A_HIDDEN_TEST = """
def flip_backward(grad_y, x, dims):
    if x.ndim > 2:
        display("LEAK" + "ED")
        raise ValueError("LEAK" + "ED", x)
    return grad_y.flip(dims)
"""
RIGHT_BUT_NOISY = """
import logging, os, warnings
logging.basicConfig()
def roll_backward(grad_y, x, shift, dim):
    warnings.warn("deprecated")
    logging.warning("rolling")
    os.write(2, b"from C++")
    return grad_y.roll(-shift, dim)
torch.set_grad_enabled(False)
"""


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes") / "my class (fall)"
    run(*GRADSCHOOL, "init", folder, cwd=folder.parent)
    mixed = answered(LESSON, solve=True, flip_backward=FAILS_A_HIDDEN_TEST, roll_backward=RIGHT_BUT_NOISY)
    mixed.cells.append(
        nbformat.v4.new_markdown_cell("BEGIN HIDDEN TESTS and BEGIN MARK SCHEME, in my own words")
    )
    work = {"solved": answered(LESSON, solve=True), "untouched": answered(LESSON), "mixed": mixed}
    for student, notebook in work.items():
        save(notebook, folder / "submitted" / student / LESSON / f"{LESSON}.ipynb")
    # As an assignment with several notebooks gets, or an instructor who prefers nbgrader's own page.
    its_own_page = "--GenerateFeedback.exporter_class=nbconvert.HTMLExporter"
    for command in (["autograde", LESSON], ["generate_feedback", LESSON, its_own_page], ["export"]):
        run(*NBGRADER, *command, cwd=folder)
    return folder


def seed_of(folder):
    (seed,) = set(
        re.findall(
            r"begin_hidden\(seed=(\d+)\)", (folder / f"source/{LESSON}/{LESSON}.ipynb").read_text("utf-8")
        )
    )
    return seed


def test_solved_earns_every_autograded_point_and_untouched_none(graded):
    full = sum(exercise.points for exercise in find_lesson(LESSON).exercises if not exercise.written)
    with (graded / "grades.csv").open() as file:
        scores = {
            row["student_id"]: float(row["score"])
            for row in csv.DictReader(file)
            if row["assignment"] == LESSON
        }
    assert scores == {"solved": full, "untouched": 0, "mixed": full - 1}


def test_only_a_written_answer_waits_for_the_marker_who_sees_the_rubric(graded):
    with Gradebook(f"sqlite:///{graded / 'gradebook.db'}") as book:
        waiting = {
            student: [
                g.name
                for g in book.find_submission_notebook(LESSON, LESSON, student).grades
                if g.needs_manual_grade
            ]
            for student in ("solved", "untouched")
        }
    assert waiting == {"solved": ["answer-answer_the_asker"], "untouched": []}
    assert b"Rubric" in (graded / f"autograded/solved/{LESSON}/{LESSON}.ipynb").read_bytes()


@pytest.mark.parametrize("student", ["solved", "untouched", "mixed"])
def test_feedback_shows_no_rubric_and_no_hidden_test(graded, student):
    text = feedback_text(graded, student)
    assert "t.backward(flip_backward" in text
    for secret in (
        "Rubric",
        "mirrored rows, so the kernels'",
        "t.hidden(",
        "dims=(0, 2)",
        "LEAKED",
        seed_of(graded),
    ):
        assert secret not in text


def test_feedback_gives_the_sort_of_input_for_a_hidden_failure(graded):
    assert "A hidden test found this, on several dimensions at once." in feedback_text(graded, "mixed")


def test_each_class_has_a_private_seed_that_is_not_handed_out(graded, tmp_path):
    class_with(tmp_path, {})
    assert len({seed_of(graded), seed_of(tmp_path), "0"}) == 3
    release = f"release/{LESSON}/{LESSON}.ipynb"
    assert (tmp_path / release).read_bytes() == find_lesson(LESSON).path("release").read_bytes()


def test_init_never_writes_into_a_folder_that_is_in_use(tmp_path):
    (tmp_path / "gradebook.db").write_text("marks")
    assert "not an empty folder" in run(*GRADSCHOOL, "init", ".", cwd=tmp_path, expect=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["marks"]
