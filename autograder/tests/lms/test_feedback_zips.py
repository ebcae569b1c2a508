"""Feedback that goes back in one upload. `canvas_takes` and `moodle_takes` follow each system's source."""

import csv
import io
import json
import re
import zipfile

import nbformat
import pytest

from classes import FULL, LESSON, WRONG_FLIP, class_with, download, flip_answer, grade, mark, solved, zipped
from commands import refusal, say

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("warm_workers")]

WRONG = solved(flip_answer(WRONG_FLIP))


def canvas_takes(name, uploads, groups=()):
    """As `infer_comment_context_from_filename`. Gives the user, and the name that the comment's file gets."""
    name = name.rpartition("/")[2]
    group = next((x for x in groups if name.startswith(f"{x}_")), None)
    fields = [x for x in name.removeprefix(f"{group}_").split("_") if x != "LATE"]
    user, attachment = (
        fields[1:3] if fields[0] == "anon" else [x for x in fields if re.fullmatch("[0-9]+", x)][:2]
    )
    assert not fields[-1].startswith("link")
    assert not name.startswith("._")
    return user, uploads[user][attachment]


def moodle_takes(name, participants):
    """As `is_valid_filename_for_import`. Gives the participant, and the name that the file gets."""
    assert not name.startswith((".", "~"))
    assert "/" not in name
    _, participant, kind, plugin, file = name.split("_", 4)
    assert (kind, plugin) == ("assignsubmission", "file")
    return participants[int(participant)], file


@pytest.fixture
def root(tmp_path):
    return class_with(tmp_path, {}, [LESSON])


def mark_all(root, but=()):
    grade(root)
    for graded in root.glob(f"autograded/*/{LESSON}/*.ipynb"):
        if (student := graded.parents[1].name) not in but:
            mark(root, student, 1)


def feedback_zip(root, system, *options):
    printed = say(root, "feedback", "2", "--format", system, "-o", "back.zip", *options)
    with zipfile.ZipFile(root / "back.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}, printed


def test_canvas_gives_each_student_a_file_that_opens_under_the_name_of_their_upload(root):
    script = "\n\n".join(f"# %%\n{x.source}" for x in solved().cells if x.cell_type == "code")
    files = {
        "doejane_LATE_101_9001_2027_link.ipynb": WRONG,
        "doejane_LATE_101_9009_helper.py": "",
        "team_7_102_9002_work.zip": zipped({"hw.ipynb": solved()}),
        "anon_a1B2c_9003_hw.ipynb": solved(),
        "anon_104_9004_hw.py": script,
        "scan_105_9005_hw.pdf": "%PDF-1.4",
        "typed_106_text.html": "<p>Sorry</p>",
        "unmarked_107_9007_hw.ipynb": solved(),
    }
    uploads = {
        "101": {"9001": "2027_link.ipynb", "9009": "helper.py"},
        **{"102": {"9002": "work.zip"}, "a1B2c": {"9003": "hw.ipynb"}},
        **{"104": {"9004": "hw.py"}, "105": {"9005": "hw.pdf"}, "107": {"9007": "hw.ipynb"}},
    }
    say(root, "collect", "2", download(root, files))
    mark_all(root, but=["unmarked_107"])
    made, printed = feedback_zip(root, "canvas")
    got = {canvas_takes(name, uploads, ["team_7"]): content for name, content in made.items()}
    assert set(got) == {
        *[("101", "2027_link.ipynb"), ("102", "work.zip"), ("a1B2c", "hw.ipynb")],
        *[("104", "hw.py"), ("105", "hw.pdf")],
    }
    notebook = nbformat.reads(got["101", "2027_link.ipynb"].decode(), as_version=4)
    nbformat.validate(notebook)
    assert {cell.cell_type for cell in notebook.cells} == {"markdown"}
    assert f"**{FULL} of 31 points.**" in notebook.cells[0].source
    assert sum("data:image/svg" in cell.source for cell in notebook.cells) == 1
    assert not re.search("Rubric|begin_hidden|# Why: a flip", json.dumps(notebook))
    with zipfile.ZipFile(io.BytesIO(got["102", "work.zip"])) as inner:
        assert f"{FULL + 1} of 31".encode() in inner.read(f"{LESSON}-feedback.html")
    assert f"# {FULL + 1} of 31".encode() in got["104", "hw.py"]
    assert not compile(got["104", "hw.py"], "hw.py", "exec").co_names
    for remark in ("needs marking:\n    unmarked_107", "their page:\n    typed_106", ".txt:\n    scan_105"):
        assert remark in printed

    # The same work, uploaded again, has a new id, and Canvas no longer takes the old one.
    say(
        root,
        "collect",
        "2",
        download(root, {"doejane_101_9500_hw-1.ipynb": WRONG, "doejane_101_9501_helper.py": ""}),
    )
    mark_all(root)
    assert "doejane_101_9500_feedback.ipynb" in feedback_zip(root, "canvas")[0]
    assert "left alone" in refusal(root, "feedback", "2", "--format", "canvas", "-o", "download.zip")
    assert "not known" in refusal(root, "feedback", "2", "--format", "moodle", "-o", "back.zip")


def test_canvas_work_that_an_earlier_release_collected_gets_a_notebook(root):
    say(root, "collect", "2", download(root, {"doejane_101_9001_hw.ipynb": solved()}))
    state = json.loads((root / "class.json").read_text())
    receipt = state["lessons"][LESSON]["receipts"]["doejane_101"]
    del receipt["attachment"], receipt["attachment_name"]
    (root / "class.json").write_text(json.dumps(state | {"format": 2}))
    mark_all(root)
    made, printed = feedback_zip(root, "canvas")
    assert (list(made), "collect it again" in printed) == (["doejane_101_9001_feedback.ipynb"], True)
    say(root, "collect", "2", "download.zip")
    assert "collect it again" not in feedback_zip(root, "canvas")[1]


def worksheet(root, names, teams=None, comments=None):
    heads = "Identifier,Full name,Status,Grade,Maximum grade,Last modified (grade),Feedback comments"
    rows = [[*heads.split(",")[:3], *["Group"] * bool(teams), *heads.split(",")[3:]]]
    for number, name in names.items():
        team = [teams[number]] if teams else []
        rows.append(
            [f"Participant {number}", name, "-", *team, "", "31", "-", (comments or {}).get(number, "")]
        )
    with (root / "w.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def points_by_participant(made, names):
    return {
        moodle_takes(name, names)[0]: re.search(r"(\d+) of 31", x.decode())[1] for name, x in made.items()
    }


def test_moodle_gives_each_participant_their_own_page_and_a_short_comment(root):
    names = {11: "~Zoë van_der Berg", 12: "Sam Lee", 13: "Sam Lee", 14: "Al Absent"}
    work = {11: solved(), 12: WRONG, 13: solved()}
    say(
        root,
        "collect",
        "2",
        download(root, {f"{names[x]}_{x}_assignsubmission_file/hw.ipynb": work[x] for x in work}),
    )
    mark_all(root)
    made, printed = feedback_zip(root, "moodle")
    assert points_by_participant(made, {x: x for x in names}) == {11: "29", 12: "28", 13: "29"}
    assert {moodle_takes(name, names)[1] for name in made} == {f"{LESSON}-feedback.html"}
    assert "handed in by teams" in printed

    def comments():
        say(root, "export", "2", "--format", "moodle", "-o", "w.csv")
        return [row[-1] for row in csv.reader(io.StringIO((root / "w.csv").read_text("utf-8")))][1:]

    worksheet(root, names, comments={13: "See me, please."})
    first = comments()
    assert first == [
        "29 of 31 points. Points were lost in exercise 14.",
        "28 of 31 points. Points were lost in exercises 2, 14.",
        *["See me, please.", ""],
    ]
    assert "handed in by teams" not in feedback_zip(root, "moodle")[1]
    mark(root, "Zoë_van_der_Berg", 3)
    worksheet(root, names, comments={11: f"<p>{first[0]}</p>", 12: f"{first[1]} Well done."})
    assert comments()[:2] == ["31 of 31 points.", f"{first[1]} Well done."]


@pytest.mark.parametrize("seen_by", ["collect", "export", "feedback"])
def test_moodle_gives_a_teams_page_to_its_members_and_not_to_whoever_has_its_id(root, seen_by):
    names = {10: "Dev Das", 11: "Eli Eng", 12: "Jon Jung", 13: "Kai Kim"}
    worksheet(root, names, teams={10: "Team A", 11: "Team A", 12: "Team B", 13: "Team C"})
    files = {
        "Team A_12_assignsubmission_file/hw.ipynb": solved(),
        "Team C_99_assignsubmission_file/hw.ipynb": WRONG,
    }
    say(root, "collect", "2", download(root, files), *["--roster", "w.csv"] * (seen_by == "collect"))
    mark_all(root)
    if seen_by == "export":
        say(root, "export", "2", "--format", "moodle", "-o", "w.csv")
    made, _ = feedback_zip(root, "moodle", *["--sheet", "w.csv"] * (seen_by == "feedback"))
    assert points_by_participant(made, names) == {"Dev Das": "29", "Eli Eng": "29", "Kai Kim": "28"}
