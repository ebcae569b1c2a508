"""`gradschool init --from`."""

import re
import tarfile
from pathlib import Path

import nbformat
import pytest
from nbformat import v4

from classes import FULL, LESSON, book_of, class_with, edit_master, exported, grade, hand_in, snapshot, solved
from commands import NBGRADER, refusal, run, save, say
from gradschool.classroom.folder import Classroom
from gradschool.lessons.problem_set import class_value_for
from own_scripts import OWN_LESSON, text_in

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("warm_workers")]

PLAIN_TEST = "assert True\n### BEGIN HIDDEN TESTS\nassert True\n### END HIDDEN TESTS"


def seeds(root):
    return {x for data in snapshot(root).values() for x in re.findall(rb"hidden\(seed=(\d+)", data)}


def plain_test():
    flags = {"grade": True, "solution": False, "locked": True, "points": 1, "schema_version": 3}
    return v4.new_code_cell(PLAIN_TEST, metadata={"nbgrader": {"grade_id": "plain", **flags}})


def test_next_term_has_the_edited_lessons_a_new_seed_and_nothing_of_the_students(tmp_path):
    old, new = class_with(tmp_path / "old", {}, ["01_graph", LESSON, "11_problem_set"]), tmp_path / "new"
    (old / "mine.py").write_text(OWN_LESSON, "utf-8")
    (old / "source" / LESSON / "data.txt").write_text("mine")
    kernel = {"kernelspec": {"name": "python3", "language": "python", "display_name": "Python"}}
    save(v4.new_notebook(cells=[plain_test()], metadata=kernel), old / "source/ps1/problem.ipynb")
    edit_master(old, lambda cells: cells.insert(-2, plain_test()))
    for command in ("add mine.py", "drop 1", "points 2 1 5", "due 2 2027-01-15 --timezone Asia/Tokyo"):
        say(old, *command.split())
    hand_in(old, "ada_lovelace", solved())
    grade(old)
    say(old, "export", "-o", "grades.csv")
    before = snapshot(old)

    assert "grades.csv" in say(tmp_path, "init", "new", "--from", "old")
    assert snapshot(old) == before
    assert sorted(x.name for x in new.glob("release/*")) == [LESSON, "11_problem_set", "20_mine", "ps1"]
    assert not [path for path, data in snapshot(new).items() if b"ada_lovelace" in data]
    (seed,) = seeds(new)
    assert seed not in seeds(old)
    assert f"CLASS_VALUE = {class_value_for(int(seed))}\n" in text_in(new, "release", "11_problem_set")
    assert (new / "release" / LESSON / "data.txt").read_text() == "mine"
    assert (new / "dropped/01_graph/01_graph.ipynb").exists()
    assert nbformat.read(new / "source/ps1/problem.ipynb", 4).cells[0].source == PLAIN_TEST
    assert "up to date" in say(new, "build")
    assert Classroom.containing(new).state().timezone == "Asia/Tokyo"
    with book_of(new) as book:
        assert (book.students, [x.duedate for x in book.assignments]) == ([], [None] * 4)
    hand_in(new, "bo", solved())
    grade(new)
    assert {name: row["auto_score"] for name, row in exported(new).items()} == {"bo": str(FULL + 3 + 1)}
    assert "not an empty folder" in refusal(tmp_path, "init", "new", "--from", "old")


@pytest.mark.parametrize("gradebook", ["{old}/gradebook.db", "gradebook.db"], ids=["absolute", "relative"])
def test_no_setting_leads_back_to_the_old_class(tmp_path, gradebook):
    old, new = class_with(tmp_path / "old", {}, [LESSON]), tmp_path / "new"
    with (old / "nbgrader_config.py").open("a") as config:
        config.write(f"""
c.CourseDirectory.root = {str(old)!r}
c.CourseDirectory.db_url = {"sqlite:///" + gradebook.format(old=old)!r}
c.CourseDirectory.release_directory = "../old/release"
c.CourseDirectory.course_id = "autumn"
c.CourseDirectory.student_id_exclude = "bo"
c.NbGrader.logfile = {str(old / "nbgrader.log")!r}
c.ExecutePreprocessor.timeout = 77""")
    before = snapshot(old)
    assert "CourseDirectory.course_id" in say(old, "init", "../new", "--from", ".")
    run(*NBGRADER, "generate_assignment", LESSON, "--force", cwd=new)
    hand_in(new, "bo", solved())
    grade(new)
    assert exported(new)["bo"]["auto_score"] == str(FULL)
    assert snapshot(old) == before
    config = Classroom.containing(new).config
    assert (config.CourseDirectory.course_id, config.ExecutePreprocessor.timeout) == ("", 77)


def test_a_read_only_class_of_the_first_release_can_be_carried_on_and_cut(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    with tarfile.open(Path(__file__).parents[1] / "compatibility/c88c5e2/class.tar.xz") as archive:
        archive.extractall(old, filter="data")
    for path in snapshot(old):
        path.chmod(0o444)
    before = snapshot(old)
    say(tmp_path, "init", "new", "--from", "old")
    assert snapshot(old) == before
    assert all(path.stat().st_mode & 0o200 for path in new.rglob("*"))
    say(new, "add", "11")
    assert len(seeds(new) - seeds(old)) == len(seeds(new)) == 1
    say(new, "remove", "2", "--keep-sitting", "1")
    assert "Problem A, by hand" not in text_in(new, "release", LESSON)


def test_a_refusal_leaves_nothing_behind(tmp_path):
    old = class_with(tmp_path / "old", {}, [LESSON])
    assert "not a class folder" in refusal(old, "init", "../new", "--from", "typo")
    assert "lies in the old class" in refusal(old, "init", "new", "--from", ".")
    (old / "class.json").write_text("{")
    assert "class.json is damaged" in refusal(tmp_path, "init", "new", "--from", "old")
    assert [x.name for x in tmp_path.iterdir()] == ["old"]
