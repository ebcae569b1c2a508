"""From an LMS's download to its sheet, filled in."""

import csv
import io
import random
import shutil

import pytest

from classes import (
    LESSON,
    WRONG_FLIP,
    class_with,
    download,
    exported,
    flip_answer,
    grade,
    hand_in,
    mark,
    solved,
)
from commands import GRADSCHOOL, refusal, run, say
from gradschool.errors import UserError
from gradschool.lms.sheets import Sheet

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("sheets"), pytest.mark.usefixtures("warm_workers")]

WORK = {
    "Müller, Zoë": solved(),
    "Doe, Jane": solved(flip_answer(WRONG_FLIP)),
    "Unmarked, Una": solved(),
    "Cut, Short": "{",
    "Excused, Ed": solved(),
}
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Essay (7),Homework: 02_indexing (8),Current Score
    Points Possible,,,,,10.00,31.00,(read only)
"Müller, Zoë",101,0007,zm,"A; B",9.50,<31>,95.00
"Doe, Jane",102,0008,jd,"A",EX,<27.5>,
"Unmarked, Una",103,0009,uu,A,,,
"Cut, Short",104,0010,cs,A,,,
"Excused, Ed",105,0011,ee,A,,EX,
"Absent, Al",106,0012,=aa,A,,,
"""
MOODLE = """\
Identifier,Full name,Email address,Status,Grade,Maximum Grade,Grade can be changed,\
Last modified (grade),Feedback comments
Participant 101,Zoë Müller,zm@x.test,Submitted,<100>,100.00,Yes,-,"two
lines, and a ""quote"" too"
Participant 102,Jane Doe,jd@x.test,Submitted,<88.71>,100.00,Yes,-,
Participant 103,Una Unmarked,uu@x.test,Submitted,,100.00,Yes,-,
Participant 104,Short Cut,cs@x.test,Submitted,,100.00,Yes,-,
Participant 106,Al Absent,aa@x.test,No submission,,100.00,Yes,-,
"""
COMMENT = "27.5 of 31 points. Points were lost in exercises 2, 14."
GERMAN = MOODLE.replace(
    MOODLE.partition("\n")[0], "ID,Name,E-Mail,Status,Bewertung,Bestwertung,Änderbar,Bewertet,Feedback"
).replace("Participant ", "Teilnehmer/in")


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    folder, roots = tmp_path_factory.mktemp("lms"), {}
    for system in ("canvas", "moodle"):
        root = roots[system] = class_with(folder / system, {}, lessons=["01_graph", LESSON])
        files = {}
        for number, (name, work) in enumerate(WORK.items(), start=101):
            last, first = name.split(", ")
            canvas = f"{last}{first}_{number}_9{number}_hw.ipynb".lower()
            files[
                canvas if system == "canvas" else f"{first} {last}_{number}_assignsubmission_file/hw.ipynb"
            ] = work
        say(root, "collect", "2", download(folder, files))
        grade(root)
        for student in exported(root):
            for name, score in (("ller", 3), ("doe", 0.5), ("excused", 1)):
                if name in student.lower():
                    mark(root, student, score)
    return roots


@pytest.fixture
def canvas(graded, tmp_path):
    return shutil.copytree(graded["canvas"], tmp_path / "canvas")


@pytest.fixture
def moodle(graded, tmp_path):
    return shutil.copytree(graded["moodle"], tmp_path / "moodle")


def blank(text):
    return "".join(piece.rpartition(">")[2] for piece in text.split("<"))


def full(text):
    return text.replace("<", "").replace(">", "")


def resaved(text, delimiter, decimal):
    out = io.StringIO()
    rows = [
        [x.replace(".", decimal) if x.replace(".", "").isdigit() else x for x in row]
        for row in csv.reader(io.StringIO(text))
    ]
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue()


SAVES = {
    "as downloaded": lambda text: text.encode(),
    "a byte-order mark and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "no last newline": lambda text: text.rstrip().encode(),
    "semicolons and decimal commas": lambda text: resaved(text, ";", ",").encode("cp1252"),
    "commas and decimal commas": lambda text: resaved(text, ",", ",").encode(),
    "semicolons and points": lambda text: resaved(text, ";", ".").encode("mac_roman"),
    "Unicode text": lambda text: resaved(text, "\t", ".").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "sep= and empty rows": lambda text: f"sep=;\r\n{resaved(text, ';', ',')};;;;\r\n\r\n".encode(),
    "a title": lambda text: f"Grades,,,,,,,\n\n{text}".encode(),
    "Cyrillic": lambda text: text.replace("ü", "ю").replace("ë", "ё").replace("Ä", "Э").encode("cp1251"),
    "Japanese": lambda text: text.replace("ü", "表").replace("ë", "ソ").replace("Ä", "能").encode("cp932"),
}


def fill(root, system, data, *options):
    (root / "in.csv").write_bytes(data)
    printed = say(root, "export", "--format", system, "--sheet", "in.csv", "-o", "out.csv", *options)
    assert (root / "in.csv").read_bytes() == data
    return (root / "out.csv").read_bytes(), printed


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize(
    ("system", "sheet"),
    [("canvas", CANVAS), ("moodle", MOODLE), ("moodle", GERMAN)],
    ids=["canvas", "moodle", "german"],
)
def test_the_grades_and_comments_are_filled_in_and_no_other_byte_changes(graded, system, sheet, save):
    sheet = sheet.replace("<88.71>,100.00,Yes,-,", f'<88.71>,100.00,Yes,-,<"{COMMENT}">')
    assert fill(graded[system], system, SAVES[save](blank(sheet)))[0] == SAVES[save](full(sheet))


def test_everyone_who_is_passed_over_is_listed(canvas, moodle):
    printed = fill(canvas, "canvas", blank(CANVAS).encode())[1]
    for reason, name in {
        "needs marking": "Unmarked, Una",
        "unreadable": "Cut, Short",
        "excused": "Excused, Ed",
        "missing": "Absent, Al",
    }.items():
        assert f"Not filled in: {reason}:\n    {name}\n" in printed
    printed = fill(moodle, "moodle", blank(MOODLE).encode())[1]
    assert "Scaled from 31 points to the sheet's 100." in printed
    assert "not in the sheet:\n    Ed_Excused\n" in printed


def test_a_grade_entered_in_the_lms_is_kept_and_our_own_is_updated(canvas):
    first = fill(canvas, "canvas", blank(CANVAS).encode())[0]
    mark(canvas, "doejane_102", 1.5)
    by_hand = first.replace(b"9.50,31,", b"9.50,20,")
    second, printed = fill(canvas, "canvas", by_hand)
    assert second == by_hand.replace(b"27.5", b"28.5")
    assert "Müller, Zoë (20, and 31 here)" in printed
    assert fill(canvas, "canvas", by_hand, "--overwrite")[0] == first.replace(b"27.5", b"28.5")


def test_the_sheet_can_be_filled_in_place_or_go_to_standard_output(canvas):
    (canvas / "grades.csv").write_text(blank(CANVAS), encoding="utf-8")
    done = run(*GRADSCHOOL, "export", "--format", "canvas", "--sheet", "grades.csv", cwd=canvas)
    assert (done.stdout, "2 grades filled in" in done.stderr) == (full(CANVAS), True)
    say(canvas, "export", "--format", "canvas", "-o", "grades.csv")
    assert (canvas / "grades.csv").read_text(encoding="utf-8") == full(CANVAS)


def test_a_canvas_column_is_never_guessed_among_several(canvas):
    sheet = CANVAS.replace("Homework: 02_indexing", "Week 3")
    (canvas / "in.csv").write_text(blank(sheet), encoding="utf-8")
    assert "Essay (7); Week 3 (8)" in refusal(canvas, "export", "--format", "canvas", "--sheet", "in.csv")
    for column in ("week 3", "8"):
        assert (
            fill(canvas, "canvas", blank(sheet).encode(), "02", "--column", column)[0] == full(sheet).encode()
        )


def test_the_wrong_sheet_is_refused_with_the_cause(canvas, moodle):
    for root, system, text, cause in [
        (canvas, "canvas", MOODLE.encode(), "not a Canvas gradebook"),
        (canvas, "canvas", b"", "not a Canvas gradebook"),
        (canvas, "canvas", b"PK\x03\x04", "Save the sheet as csv"),
        (moodle, "moodle", CANVAS.encode(), "not a Moodle grading worksheet"),
        (moodle, "moodle", blank(MOODLE).replace("Participant 1", "Participant 7").encode(), "of its own"),
        (
            moodle,
            "moodle",
            blank(MOODLE).replace("100.00", "Fail").replace("Maximum Grade", "Scale").encode(),
            "Point",
        ),
    ]:
        (root / "in.csv").write_bytes(text)
        assert cause in refusal(root, "export", "--format", system, "--sheet", "in.csv")
    (moodle / "in.csv").write_text(blank(MOODLE).replace("100.00", "1.00E+02"), encoding="utf-8")
    assert "plain number" in refusal(moodle, "export", "--format", "moodle", "--sheet", "in.csv")
    assert "--sheet FILE" in refusal(canvas, "export", "--format", "canvas")


def test_an_lms_sheet_as_the_roster_adds_only_those_who_are_missing(canvas, moodle):
    for root, sheet, absent in ((canvas, CANVAS, "absental_106"), (moodle, MOODLE, "Al_Absent")):
        before = exported(root)
        (root / "roster.csv").write_text(blank(sheet), encoding="utf-8")
        say(root, "roster", "roster.csv")
        after = exported(root)
        assert (after.pop(absent)["status"], after) == ("missing", before)


def test_any_text_is_read_as_the_csv_module_reads_it_and_written_back_unchanged(tmp_path):
    generator = random.Random(0)
    for _ in range(200):
        rows = [
            ["x" + "".join(generator.choices('a"\n,é', k=generator.randrange(4))) + "x" for _ in range(5)]
            for _ in range(4)
        ]
        text = io.StringIO()
        csv.writer(text, delimiter=generator.choice(",;\t")).writerows(rows)
        (tmp_path / "a.csv").write_bytes(data := text.getvalue().encode())
        sheet = Sheet(tmp_path / "a.csv")
        assert ([row.cells for row in sheet.rows], sheet.to_bytes()) == (rows, data)


def test_the_only_column_is_not_taken_for_the_lessons_and_the_one_filled_is_named(canvas):
    (canvas / "in.csv").write_text('Student,ID,Section,Essay (7)\n"Doe, Jane",102,A,\n')
    assert "which column" in refusal(canvas, "export", "--format", "canvas", "--sheet", "in.csv")
    printed = fill(canvas, "canvas", (canvas / "in.csv").read_bytes(), "--column", "Essay")[1]
    assert "in the column “Essay (7)”. The sheet gives it no maximum, so they are out of 31." in printed


@pytest.mark.parametrize("maximum", ['"1,000.00"', '"1,000"', "31 pts"])
def test_a_maximum_that_is_not_certain_is_refused(canvas, maximum):
    (canvas / "in.csv").write_text(blank(CANVAS).replace("31.00", maximum), encoding="utf-8")
    assert "Points Possible" in refusal(canvas, "export", "--format", "canvas", "--sheet", "in.csv")


def test_a_sheet_with_last_and_first_names_a_posting_policy_and_a_test_student(canvas):
    sheet = (
        "LastName,FirstName,ID,Section,Lesson 2 (4412345),Current Score\n"
        ",,,,Manual Posting,\n,    Points Possible,,,62.00,(read only)\n"
        "Doe,Jane,102,A,<55>,\nStudent,Test,999999,A,,\n"
    )
    assert fill(canvas, "canvas", blank(sheet).encode())[0] == full(sheet).encode()


def test_a_folder_made_by_hand_is_matched_after_the_roster_was_entered(canvas):
    (canvas / "roster.csv").write_text(blank(CANVAS), encoding="utf-8")
    say(canvas, "roster", "roster.csv")
    hand_in(canvas, "Al Absent", solved())
    grade(canvas)
    mark(canvas, "Al Absent", 2)
    assert b"=aa,A,,30,\n" in fill(canvas, "canvas", blank(CANVAS).encode())[0]


def test_another_lessons_worksheet_is_refused_for_work_put_in_by_hand(moodle):
    hand_in(moodle, "Jane_Doe", "{", "01_graph/01_graph.ipynb")
    (moodle / "in.csv").write_text(blank(MOODLE), encoding="utf-8")
    assert "of its own" in refusal(moodle, "export", "1", "--format", "moodle", "--sheet", "in.csv")


def test_forgetting_the_format_does_not_overwrite_the_sheet(canvas):
    (canvas / "in.csv").write_text(blank(CANVAS), encoding="utf-8")
    assert "add --format canvas" in refusal(canvas, "export", "-o", "in.csv")
    assert (canvas / "in.csv").read_text(encoding="utf-8") == blank(CANVAS)
    for _ in range(2):
        say(canvas, "export", "-o", "grades.csv")


def test_a_grade_that_carries_a_warning_is_listed(canvas):
    say(canvas, "collect", "2", download(canvas, {"doejane_LATE_102_9999_hw.ipynb": solved()}))
    say(canvas, "due", "2", "2027-01-15", "--penalty", "10")
    grade(canvas)
    (canvas / "sheet.csv").write_text(blank(CANVAS), encoding="utf-8")
    printed = say(canvas, "export", "--format", "canvas", "-o", "sheet.csv")
    assert "with a warning:\n    Doe, Jane: It has no submission time" in printed
    assert "Müller" not in printed


def test_utf_16_that_is_cut_in_the_middle_of_a_character_is_refused(tmp_path):
    (tmp_path / "a.csv").write_bytes(f"{CANVAS}é".encode("utf-16")[:-1])
    with pytest.raises(UserError, match="cut short"):
        Sheet(tmp_path / "a.csv")


def test_a_file_that_is_no_such_sheet_is_not_overwritten(canvas):
    (canvas / "sheet.csv").write_text(blank(CANVAS), encoding="utf-8")
    (canvas / "notes.csv").write_text("my,notes")
    command = ["export", "--format", "canvas", "--sheet", "sheet.csv", "-o"]
    assert "left alone" in refusal(canvas, *command, "notes.csv")
    for _ in range(2):
        assert "2 grades filled in" in say(canvas, *command, "upload.csv")
