"""Students whom the instructor names as having worked together."""

import pytest

from classes import (
    FULL,
    LESSON,
    USUAL,
    WRONG_FLIP,
    class_with,
    exported,
    feedback_text,
    flip_answer,
    formgrader,
    grade,
    hand_in,
    mark,
    solved,
)
from commands import refusal, say
from gradschool.classroom.folder import Classroom

pytestmark = pytest.mark.usefixtures("warm_workers")

CANVAS = """\
Student,ID,SIS Login ID,Lesson 2 (8)
    Points Possible,,,31
"One, Ann",101,ann@x.test,
"Two, Bob",102,bob@x.test,
"Three, Cy",103,cy@x.test,
"Four, Di",104,di@x.test,
"""
ANN, BOB, CY, DI = "oneann_101", "twobob_102", "threecy_103", "fourdi_104"


@pytest.fixture
def root(tmp_path):
    class_with(tmp_path, {}, [LESSON])
    (tmp_path / "canvas.csv").write_text(CANVAS)
    say(tmp_path, "roster", "canvas.csv")
    return tmp_path


def pair(root, text, command=say):
    (root / "pairs.csv").write_bytes(text.encode())
    return command(root, "roster", "pairs.csv", "--pairs", "2")


@pytest.mark.parametrize(
    "text",
    [
        f"{ANN},{BOB}\n{CY},{DI}",
        "\ufeffStudent 1;Student 2;Student 3\r\nann@x.test;BOB;\r\n;;\r\nCy Three;104;\r\n",
        "pair,student,partner\n1,ann,bob\n2,cy,di\n",
        "student_id,group\nann,A\ncy,B\nbob,a\ndi,B\n",
        "name,canvas_user_id,login_id,group_name\nx,101,,A\nx,102,,A\nx,103,,B\nx,104,,B\n",
    ],
)
def test_the_list_has_a_row_for_each_pair_or_for_each_student(root, text):
    pair(root, text)
    assert Classroom.containing(root).state().lessons[LESSON].pairs == [[ANN, BOB], [CY, DI]]


def test_all_that_is_wrong_with_the_list_is_said_and_nothing_changes(root):
    pair(root, "ann,bob")
    message = pair(root, "ann,cy\nann,di\nbob,twobobb_102\n", refusal)
    assert f"{ANN} is in 2 pairs" in message
    assert f"Did you mean {BOB}" in message
    assert "Nobody has a partner" in pair(root, "ann\nbob\n", refusal)
    assert Classroom.containing(root).state().lessons[LESSON].pairs == [[ANN, BOB]]


def test_a_new_list_says_who_lost_their_partner(root):
    pair(root, "ann,bob")
    said = " ".join(pair(root, "cy,di\nann\n").split())
    assert f"graded alone: {ANN}" in said
    assert f"no longer share a grade: {ANN}, {BOB}" in said


def test_a_partner_keeps_the_grade_when_the_gradebook_is_lost(root):
    hand_in(root, BOB, solved())
    pair(root, "ann,bob")
    (root / "gradebook.db").unlink()
    grade(root)
    assert exported(root)[ANN]["auto_score"] == str(FULL)


def test_both_get_the_grade_the_feedback_and_an_extension(root):
    say(root, "due", "2", "2027-01-20", "--penalty", "10", "--timezone", "UTC")
    hand_in(root, BOB, {USUAL: solved(), f"{LESSON}/timestamp.txt": "2027-01-22 12:00:00 UTC"})
    grade(root)
    mark(root, BOB, 3)
    pair(root, "ann,bob\ncy,di")
    assert {x: row["score"] for x, row in exported(root).items()} == {
        ANN: "24.8",
        BOB: "24.8",
        CY: "",
        DI: "",
    }
    say(root, "extend", "2", "ann@x.test", "2")
    filled = say(root, "export", "--format", "canvas", "--sheet", "canvas.csv", stdout_only=True)
    assert [x.rpartition(",")[2] for x in filled.splitlines()[2:]] == ["31", "31", "", ""]
    assert formgrader(root).generate_feedback(LESSON)["success"]
    assert f"31 of 31 points.\nThis is the work that you did with {BOB}." in feedback_text(root, ANN)

    pair(root, "")
    assert [exported(root)[x]["score"] for x in (ANN, BOB)] == ["", "24.8"]
    say(root, "feedback", "2")
    assert not list(root.glob(f"feedback/{ANN}/*/*.html"))


def test_if_both_hand_in_the_first_named_counts_and_a_difference_is_flagged(root):
    for student, work in {
        ANN: solved(flip_answer(WRONG_FLIP)),
        BOB: solved(),
        CY: solved(),
        DI: solved(),
    }.items():
        hand_in(root, student, work)
    grade(root)
    for student in (ANN, BOB, DI):
        mark(root, student, 1)
    pair(root, "ann,bob\ncy,di")
    rows = exported(root)
    assert [float(rows[x]["score"]) for x in (ANN, BOB, CY, DI)] == [FULL, FULL, FULL + 1, FULL + 1]
    assert f"{BOB} handed in other work" in rows[BOB]["notes"]
    assert rows[CY]["notes"] == f"Handed in by {DI}, for {CY} and {DI}."
    assert "Answers: 2." in say(root, "marks", "2", "-o", "m.csv")
    pair(root, "bob,ann")
    assert float(exported(root)[ANN]["score"]) == FULL + 1
