"""What an instructor made: with `build`, in nbgrader's panel, or as a plain nbgrader assignment."""

import re

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat import v4

from classes import (
    FULL,
    LESSON,
    USUAL,
    class_with,
    edit_master,
    exported,
    feedback_text,
    formgrader,
    grade,
    hand_in,
    insert,
    place,
    retext,
    snapshot,
    solved,
    zipped,
)
from commands import refusal, say
from gradschool.cells import Role, marker_of
from gradschool.classroom.folder import Classroom
from lesson_runner import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("warm_workers")]

HIDDEN = "### BEGIN HIDDEN TESTS\n{}\n### END HIDDEN TESTS"
SOLUTION = "### BEGIN SOLUTION\ndouble = lambda x: 2 * x\n### END SOLUTION"


@pytest.fixture
def root(tmp_path):
    return class_with(tmp_path, {}, [LESSON])


def panel_cell(name, source, points=None):
    flags = {
        "grade": points is not None,
        "solution": points is None,
        "locked": points is not None,
        "task": False,
    }
    flags |= {"grade_id": name, "schema_version": 3} | ({} if points is None else {"points": points})
    return v4.new_code_cell(source, metadata={"nbgrader": flags})


def edit_in_the_panel(cells):
    cells[place(cells, "# Test: roll")].metadata.nbgrader.points = 4
    at = place(cells, "# Answer: flip_backward")
    del cells[at - 1 : at + 2]
    cells[at - 1 : at - 1] = [
        panel_cell("mine", SOLUTION),
        panel_cell("half", "1.0 if double(1) == 2 else 0", 2),
        panel_cell("visible", f"assert double(2) == 4, f'it gave {{double(2)}}'\n{HIDDEN.format('pass')}", 1),
        panel_cell("hidden", HIDDEN.format("assert double(731) == 1462, f'it gave {double(731)}'"), 1),
        panel_cell("worded", HIDDEN.format("assert double(-1) == -2, 'mind the sign'"), 1),
    ]


def answered_release(root, double):
    notebook = nbformat.read(root / "release" / USUAL, as_version=4)
    answers = {
        x.id: x.source for x in solved().cells if getattr(marker_of(x.source), "role", "") == Role.ANSWER
    }
    for cell in notebook.cells:
        is_mine = cell.metadata.get("nbgrader", {}).get("grade_id") == "mine"
        cell.source = double if is_mine and double else answers.get(cell.id, cell.source)
    return notebook


@pytest.mark.parametrize("button", [False, True])
def test_the_handout_follows_edits_made_in_the_panel(root, button):
    edit_master(root, edit_in_the_panel)
    if button:
        assert formgrader(root).generate_assignment(LESSON)["success"]
    else:
        say(root, "handout", "2", "-o", "h.zip")
    text = "\n".join(x.source for x in nbformat.read(root / "release" / USUAL, as_version=4).cells)
    assert re.findall(r"### Exercise (\d+)", text) == [str(number) for number in range(1, 14)]
    assert sum(map(float, re.findall(r"^\*(\S+) points?, about", text, re.MULTILINE))) == 31 - 1 + 3
    assert not re.search("731|mind the sign", text)


def test_the_last_cell_the_grade_and_the_feedback_agree_on_plain_tests(root, tmp_path):
    edit_master(root, edit_in_the_panel)
    say(root, "handout", "2", "-o", "h.zip")
    for student, double in {
        "right": "double = lambda x: x + x",
        "wrong": "double = abs",
        "blank": "",
    }.items():
        hand_in(root, student, answered_release(root, double))
    assert "does not pass" not in grade(root)
    rows = exported(root)
    assert [rows[x]["auto_score"] for x in ("right", "wrong", "blank")] == [
        str(FULL + 2 + x) for x in (4, 0, 0)
    ]
    assert {row["notes"] for row in rows.values()} == {""}
    say(root, "feedback", "2")
    assert "half: its test gives 1 of 2 points" in feedback_text(root, "right")
    wrong = feedback_text(root, "wrong")
    assert ("it gave 2" in wrong, "mind the sign" in wrong, "731" in wrong) == (True, True, False)

    notebook = answered_release(root, "")
    insert("double = lambda x: x + x", "# Demo: where")(notebook.cells)
    NotebookClient(notebook, shutdown_kernel="immediate").execute(cwd=tmp_path)
    # The two tests that are wholly hidden are not counted.
    assert f": {FULL + 4} of {FULL + 7} points" in notebook.cells[-1].outputs[-1].data["text/plain"]


@pytest.mark.parametrize(
    "content", ["{", v4.writes(v4.new_notebook(cells=[panel_cell("a", "### AUTOTEST 1", 1)]))]
)
def test_an_unrelated_assignment_blocks_nothing(root, content):
    for name in ("ps1/ps1.ipynb", "ps2/problem1.ipynb"):
        (root / "source" / name).parent.mkdir()
        (root / "source" / name).write_text(content)
    hand_in(root, "ada", {USUAL: solved(), "ps1/ps1.ipynb": content})
    assert "ps1 is left out" in grade(root)
    hand_in(root, "ada", content, "ps2/problem1.ipynb")
    assert exported(root)["ada"]["auto_score"] == str(FULL)
    say(root, "handout", "2", "-o", "h.zip")
    assert "ps1.ipynb" in refusal(root, "grade", "ps1")


def test_build_in_a_class_adds_a_lesson_and_replaces_only_its_own_work(root):
    scripts, before = root / "course/lessons", snapshot(root / "source")
    scripts.mkdir(parents=True)
    text = (ROOT / "course/lessons/01_graph.py").read_text("utf-8")
    master = root / "source/11_mine/11_mine.ipynb"
    for words in ("first words", "second words"):
        (scripts / "11_mine.py").write_text(f"{text}\n# %% [markdown]\n# {words}\n", "utf-8")
        say(root, "build")
        assert words in (root / "release/11_mine/11_mine.ipynb").read_text("utf-8")
    assert before.items() <= snapshot(root / "source").items()
    assert (
        len(
            {x for data in snapshot(root / "source").values() for x in re.findall(rb"hidden\(seed=\d+", data)}
        )
        == 1
    )

    master.write_text(master.read_text("utf-8").replace("second words", "edited in Jupyter"), "utf-8")
    assert "up to date" in say(root, "build")
    before = snapshot(root / "source")
    for name in ("11_mine", LESSON):
        (scripts / f"{name}.py").write_text(text, "utf-8")
        assert "has been edited since" in refusal(root, "build", name[:2])
    assert snapshot(root / "source") == before


def test_points_that_were_set_by_command_stay_through_a_build(root):
    script = root / "course/lessons/20_mine.py"
    script.parent.mkdir(parents=True)
    script.write_text(text := (ROOT / "course/lessons/01_graph.py").read_text("utf-8"), "utf-8")
    say(root, "build")
    for exercise in ("cube_slope", "rotate"):
        say(root, "points", "20", exercise, "7")
    for points in (8, 9):
        script.write_text(re.sub(r'(exercise="rotate" points=)\d+', rf"\g<1>{points}", text), "utf-8")
        say(root, "build")
        now = {x.name: x.points for x in Classroom.containing(root).masters["20_mine"].graded}
        assert (now["cube_slope"], now["rotate"]) == (7, points)


def test_a_script_in_another_encoding_is_refused_with_its_line(root):
    (root / "mine.py").write_bytes("# %% [markdown]\n# # 22 · Title\n".encode("cp1252"))
    assert "line 2: this is not UTF-8" in refusal(root, "add", "mine.py")


def test_remove_keeps_a_copy_and_says_what_went(root):
    edit_master(root, retext("# Answer: roll_backward", lambda text: f"{text}\n# my own words"))
    assert "# Demo: roll\n" in say(root, "remove", "2", "roll_backward")
    assert b"my own words" in next(root.glob("dropped/*/*.ipynb")).read_bytes()


def test_a_zip_that_is_not_ours_is_not_overwritten(root):
    (root / "download.zip").write_bytes(theirs := zipped({f"{LESSON}.ipynb": solved()}))
    for command in ("handout", "gradescope"):
        assert "left alone" in refusal(root, command, "2", "-o", "download.zip")
    assert (root / "download.zip").read_bytes() == theirs
