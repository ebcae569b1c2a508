"""Marking in a spreadsheet."""

import csv
import io
import shutil

import pytest

from classes import (
    FULL,
    LESSON,
    WRONG_FLIP,
    book_of,
    class_with,
    exported,
    feedback_text,
    flip_answer,
    grade,
    hand_in,
    mark,
    retext,
    snapshot,
    solved,
)
from commands import refusal, say
from gradschool.classroom.sample import answered

pytestmark = [pytest.mark.xdist_group("marks"), pytest.mark.usefixtures("warm_workers")]

WRITTEN = "answer-answer_the_asker"
ODD_ANSWER = '=1+1; "two" flips,\n\nundo each other'
COMMENT = '- Gut, aber "wieso"; für $x$?\nSiehe oben.'


def writing(text):
    return retext("<!-- Answer", lambda _: f"<!-- Answer: answer_the_asker -->\n{text}")


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    work = {
        "007": solved(writing(ODD_ANSWER)),
        "blank": answered(LESSON),
        "cut": "{",
        "wrong": solved(flip_answer(WRONG_FLIP)),
        "Ζωή": solved(),
    }
    root = class_with(tmp_path_factory.mktemp("marks"), work, lessons=[LESSON])
    assert "Nothing has been graded" in refusal(root, "marks", "2", "-o", "m.csv")
    grade(root)
    return root


@pytest.fixture
def root(graded, tmp_path):
    return shutil.copytree(graded, tmp_path / "class")


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["student_id"]: row for row in csv.DictReader(file)}


def sheet(root, *options):
    (root / "fresh.csv").unlink(missing_ok=True)
    say(root, "marks", "2", "-o", "fresh.csv", *options)
    return read(root / "fresh.csv")


def save(root, rows, name="m.csv", encoding="utf-8", columns=None, top="", **dialect):
    rows, text = list(rows), io.StringIO()
    writer = csv.DictWriter(text, columns or list(rows[0]), extrasaction="ignore", **dialect)
    writer.writeheader()
    writer.writerows(rows)
    (root / name).write_bytes((top + text.getvalue()).encode(encoding, "replace"))
    return name


def take_in(root, *rows, options=()):
    return say(root, "marks", "2", "--import", save(root, rows), *options)


def refused(root, *rows):
    name, before = save(root, rows), snapshot(root)
    message = refusal(root, "marks", "2", "--import", name)
    assert snapshot(root) == before
    return message


def score(root, student):
    return exported(root)[student]["score"]


def test_a_row_has_the_answer_its_question_and_its_rubric(root):
    assert "cut: 02_indexing/02_indexing.ipynb: it is cut short" in say(root, "marks", "2", "-o", "m.csv")
    rows = read(root / "m.csv")
    assert list(rows) == ["007", "blank", "wrong", "Ζωή"]
    assert rows["007"]["answer"] == f"'{ODD_ANSWER}"
    assert "A second flip undoes that" in rows["007"]["rubric"]
    assert rows["007"]["question"].endswith("how could they find out for themselves?")
    assert (rows["007"]["max_mark"], rows["blank"]["notes"]) == ("3", "It is blank, and has 0 already.")


SAVES = {
    "as written": {},
    "semicolons": {"delimiter": ";", "encoding": "cp1252"},
    "Unicode text": {"delimiter": "\t", "encoding": "utf-16"},
    "a title and sep=": {
        "delimiter": ";",
        "encoding": "utf-8-sig",
        "top": "sep=;\r\nMarks, week 2;;\r\n;;\r\n",
    },
    "few columns, reordered": {
        "delimiter": ";",
        "columns": ["version", "comment", "marker", "mark", "exercise", "student_id"],
    },
}


@pytest.mark.parametrize("how", SAVES)
def test_marks_comments_and_markers_come_in_however_the_sheet_was_saved(root, how):
    rows = sheet(root)
    rows["007"] |= {"student_id": "7", "mark": "2,5", "comment": f"'{COMMENT}", "marker": "Jörg"}
    rows["Ζωή"] |= {"mark": " 1.50 "}
    name = save(root, reversed(rows.values()), **SAVES[how])
    assert "imported: 2." in say(root, "marks", "2", "--import", name)
    assert [score(root, x) for x in rows] == [f"{FULL + 2.5}", "0", "", f"{FULL + 1.5}"]
    with book_of(root) as book:
        assert book.find_comment(WRITTEN, LESSON, LESSON, "007").manual_comment == COMMENT
        assert not book.find_grade(WRITTEN, LESSON, LESSON, "007").needs_manual_grade
    assert sheet(root)["007"]["marker"] == "Jörg"
    assert "imported: 0. Already in the gradebook: 2." in say(root, "marks", "2", "--import", name)


def test_a_comment_survives_an_encoding_that_cannot_hold_it(root):
    take_in(root, sheet(root)["wrong"] | {"mark": "1", "comment": "See ∂L/∂x."})
    say(root, "marks", "2", "--import", save(root, [sheet(root)["wrong"] | {"mark": "2"}], encoding="cp1252"))
    assert [sheet(root)["wrong"][x] for x in ("mark", "comment")] == ["2", "See ∂L/∂x."]


def test_unmarked_answers_are_shared_out_and_no_filled_sheet_is_written_over(root):
    say(root, "marks", "2", "-o", "m.csv", "--markers", "ta1, ta2")
    shares = {name: read(root / name) for name in ("m-ta1.csv", "m-ta2.csv")}
    assert [list(x) for x in shares.values()] == [["007"], ["wrong", "Ζωή"]]
    for name, rows in shares.items():
        save(root, [x | {"mark": "3"} for x in rows.values()], name)
    assert "not in the gradebook" in refusal(root, "marks", "2", "-o", "m.csv", "--markers", "ta1,ta2")
    assert "need marking: 0" in say(root, "marks", "2", "--import", *shares)
    assert [x["marker"] for x in sheet(root).values()] == ["ta1", "", "ta2", "ta2"]
    say(root, "marks", "2", "-o", "m-ta1.csv")
    say(root, "export", "-o", "grades.csv")
    assert "left alone" in refusal(root, "marks", "2", "-o", "grades.csv")
    assert "left alone" in refusal(root, "export", "-o", "m-ta2.csv")


def test_every_bad_row_is_named_and_nothing_is_written(root):
    rows = sheet(root)
    good, by_hand = (
        rows["wrong"] | {"mark": "2"},
        {"exercise": "flip_backward", "mark": "1", "comment": "Why."},
    )
    bad = {
        "takes 0 to 3": rows["007"] | {"mark": "25"},
        "'02. Mai' is no number": rows["007"] | {"mark": "02. Mai"},
        "taken for a formula": rows["007"] | {"comment": "#NAME?"},
        "another student's row": rows["007"] | {"student_id": "Ζωή", "mark": "1"},
        "not for 02_indexing": rows["007"] | {"assignment": "03_functions", "mark": "1"},
        "has no version": rows["007"] | {"version": "", "mark": "1"},
        "row 2 has another mark": good | {"mark": "3"},
        "Did you mean wrong?": by_hand | {"student_id": "wrogn"},
        "has no exercise 'flip'": by_hand | {"student_id": "wrong", "exercise": "flip"},
        "Give the reason": by_hand | {"student_id": "wrong", "comment": ""},
        "no scores to change": by_hand | {"student_id": "cut"},
    }
    lines = refused(root, good, *bad.values()).splitlines()[2:]
    for number, (cause, line) in enumerate(zip(bad, lines, strict=True), start=3):
        assert f"row {number} " in line
        assert cause in line
    (root / "other.csv").write_text("student_id,score\nwrong,1\n")
    assert "lacks these columns: exercise, mark" in refusal(root, "marks", "2", "--import", "other.csv")


def test_a_mark_for_an_answer_that_has_changed_is_refused(root):
    old = sheet(root)
    take_in(root, old["007"] | {"mark": "2"})
    for student in ("007", "wrong"):
        hand_in(root, student, solved(writing("Something else.")))
    hand_in(root, "Ζωή", solved(flip_answer(WRONG_FLIP)))
    assert "Run `gradschool grade`" in refused(root, old["wrong"] | {"mark": "2"})
    grade(root)
    assert "has changed since this sheet" in refused(root, old["wrong"] | {"mark": "2"})
    said = take_in(root, old["Ζωή"] | {"mark": "2"}, old["007"] | {"mark": "2"})
    assert "row 3 (007): The answer to `answer_the_asker` has changed" in said
    assert "need marking: 2." in said
    assert "has changed since it was marked" in exported(root)["007"]["notes"]
    again = sheet(root)["007"]
    assert (again["mark"], again["notes"][:18]) == ("", "It had a mark of 2")
    take_in(root, again | {"mark": "2"})
    assert [exported(root)["007"][x] for x in ("score", "notes")] == [f"{FULL + 2}", ""]


def test_a_mark_that_someone_else_gave_meanwhile_is_a_clash(root):
    rows = sheet(root)
    mark(root, "007", 1)
    assert "was given 1 in formgrader, and this row has 2" in refused(root, rows["007"] | {"mark": "2"})
    take_in(root, rows["007"] | {"mark": "2"}, options=["--overwrite"])
    assert score(root, "007") == f"{FULL + 2}"

    take_in(root, rows["Ζωή"] | {"mark": "1", "marker": "ta1"})
    assert "given 1 by ta1" in refused(root, rows["Ζωή"] | {"mark": "2", "marker": "ta2"})
    assert "from 1 to 3" in take_in(root, rows["Ζωή"] | {"mark": "3", "marker": "ta1"})

    copy = sheet(root)["Ζωή"]
    mark(root, "Ζωή", 0.5)
    assert "passed over" in take_in(root, copy)
    assert [sheet(root)["Ζωή"][x] for x in ("mark", "marker")] == ["0.5", ""]


def test_a_tests_score_is_changed_with_a_reason_and_can_be_given_back(root):
    rows = sheet(root)
    copied = rows["wrong"] | {
        "exercise": "flip_backward",
        "mark": "0,5",
        "comment": "Only the *flip* is missing.",
    }
    by_hand = {"student_id": "007", "exercise": "flip_backward", "mark": "0", "comment": "Hard-coded."}
    assert "007, flip_backward: from 1 to 0" in take_in(root, copied, by_hand, rows["007"] | {"mark": "3"})
    grade(root, "--force")
    assert score(root, "007") == f"{FULL + 2}"
    say(root, "feedback", "2")
    for words in ("changed this score by hand, from 1 to 0.", "Hard-coded."):
        assert words in feedback_text(root, "007")
    assert "Only the flip is missing." in feedback_text(root, "wrong")
    row = sheet(root, "--exercise", "flip_backward")["007"]
    assert (row["mark"], row["comment"], "def flip_backward" in row["answer"]) == ("0", "Hard-coded.", True)
    take_in(root, row | {"mark": "none"})
    assert score(root, "007") == f"{FULL + 3}"
    say(root, "feedback", "2")
    assert "by hand" not in feedback_text(root, "007")


def test_an_old_row_with_no_version_does_not_keep_its_mark_for_a_new_answer(root):
    row = {"student_id": "wrong", "exercise": "flip_backward", "mark": "0.5", "comment": "Half."}
    take_in(root, row)
    hand_in(root, "wrong", solved())
    grade(root)
    assert "passed over" in take_in(root, row)
    assert "Use a fresh sheet" in refused(root, row | {"comment": "Half right."})
    assert "has changed since it was marked" in exported(root)["wrong"]["notes"]
    take_in(root, row | {"mark": "none", "comment": ""})
    after = sheet(root, "--exercise", "flip_backward")["wrong"]
    assert (after["mark"], after["comment"]) == ("", "")


@pytest.mark.parametrize("typed", ["", "None"])
def test_a_comment_can_be_withdrawn_but_not_by_a_sheet_that_never_had_it(root, typed):
    first = sheet(root)["007"] | {"mark": "1"}
    take_in(root, first | {"comment": "Too short."})
    take_in(root, first)
    take_in(root, {x: y for x, y in sheet(root)["007"].items() if x != "comment"})
    assert sheet(root)["007"]["comment"] == "Too short."
    take_in(root, sheet(root)["007"] | {"mark": "3", "comment": typed, "marker": "ta2"})
    assert [sheet(root)["007"][x] for x in ("mark", "comment")] == ["3", ""]
