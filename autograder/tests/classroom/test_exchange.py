"""A lesson's way through nbgrader's exchange, by nbgrader's own commands."""

import os
import sys

import nbformat
import pytest

from classes import (
    FULL,
    LESSON,
    USUAL,
    class_with,
    exported,
    formgrader,
    grade,
    hand_in,
    mark,
    snapshot,
    solved,
)
from commands import NBGRADER, run, say
from gradschool.environment import NOTEBOOK_SIDE
from gradschool.lessons.toolkit import package_files

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("warm_workers")]


def set_up_exchange(folder, tmp_path):
    """The step in the manual. A student's copies of their work stay out of the home folder."""
    folder.mkdir(exist_ok=True)
    with (folder / "nbgrader_config.py").open("a") as config:
        config.write(
            f'c.CourseDirectory.course_id = "autograd"\nc.Exchange.root = {str(tmp_path / "exchange")!r}\n'
            f"c.Exchange.cache = {str(tmp_path / 'cache')!r}\n"
        )
    return folder


def test_a_lesson_goes_out_with_the_toolkit_and_its_feedback_comes_back(tmp_path):
    root = class_with(tmp_path / "class", {"by_hand": solved()}, [LESSON])
    grade(root)
    set_up_exchange(root, tmp_path)
    home = set_up_exchange(tmp_path / "home", tmp_path)
    run(*NBGRADER, "release_assignment", LESSON, cwd=root)
    run(*NBGRADER, "fetch_assignment", LESSON, cwd=home)
    fetched = {x.relative_to(home / LESSON).as_posix(): data for x, data in snapshot(home / LESSON).items()}
    assert b"BEGIN " not in fetched.pop(f"{LESSON}.ipynb")
    assert b"torch" in fetched.pop("requirements.txt")
    assert fetched == package_files(only=NOTEBOOK_SIDE)
    found = run(
        sys.executable, "-c", "from gradschool import check; print(check.__file__)", cwd=home / LESSON
    )
    assert found.stdout.startswith(os.fspath(home))

    nbformat.write(solved(), home / USUAL)
    (home / LESSON / "gradschool/check/__init__.py").write_text("raise SystemExit('this copy was used')")
    run(*NBGRADER, "submit", LESSON, "--student", "ada", cwd=home)
    run(*NBGRADER, "collect", LESSON, cwd=root)
    assert "Need a look" not in grade(root)
    mark(root, "ada", 3)
    assert [exported(root)["ada"][key] for key in ("score", "status", "notes")] == [
        f"{FULL + 3}",
        "graded",
        "",
    ]
    say(root, "feedback", "2")
    run(*NBGRADER, "release_feedback", LESSON, cwd=root)
    run(*NBGRADER, "fetch_feedback", LESSON, cwd=home)
    (page,) = home.glob(f"{LESSON}/feedback/*/*.html")
    assert page.read_bytes() == (root / "feedback/ada" / LESSON / page.name).read_bytes()


def test_formgrader_releases_the_toolkit_too_and_never_a_solution(tmp_path):
    root = set_up_exchange(class_with(tmp_path / "class", {}, [LESSON]), tmp_path)
    (tmp_path / "exchange").mkdir()
    outbound = tmp_path / "exchange/autograd/outbound" / LESSON
    (root / "source" / LESSON / "mine.py").write_text("### BEGIN SOLUTION")
    assert formgrader(root).generate_assignment(LESSON)["success"]
    refused = formgrader(root).release_assignment(LESSON)
    assert (refused["success"], outbound.exists()) == (False, False)
    assert "mine.py holds “BEGIN SOLUTION”" in refused["log"]

    (root / "source" / LESSON / "mine.py").unlink()
    assert formgrader(root).generate_assignment(LESSON)["success"]
    assert formgrader(root).release_assignment(LESSON)["success"]
    assert (outbound / "gradschool/check/__init__.py").stat().st_mode & 0o777 == 0o644
    assert formgrader(root).get_assignment(LESSON)["status"] == "released"


def test_a_notebook_that_was_saved_inside_the_toolkit_is_found(tmp_path):
    class_with(tmp_path, {}, [LESSON])
    hand_in(
        tmp_path, "ada", {f"{LESSON}/gradschool/verdict.py": "", f"{LESSON}/gradschool/a.ipynb": solved()}
    )
    grade(tmp_path)
    assert exported(tmp_path)["ada"]["auto_score"] == str(FULL)
