"""Whole lessons that an instructor adds or cuts."""

import csv
import io
import re

import pytest
from nbclient import NotebookClient

from classes import LESSON, class_with, grade, hand_in, snapshot
from commands import refusal, say
from gradschool.lessons.problem_set import class_value_for
from own_scripts import EXERCISE, OWN_LESSON, notebook_in, solved_in, text_in

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("warm_workers")]


@pytest.fixture
def root(tmp_path):
    return class_with(tmp_path, {}, lessons=[LESSON, "03_functions"])


def seeds(root):
    return {
        x for data in snapshot(root / "source").values() for x in re.findall(rb"hidden\(seed=(\d+)", data)
    }


def graded_solution(root, lesson):
    hand_in(root, "ada", solved_in(root, lesson), f"{lesson}/{lesson}.ipynb")
    grade(root, lesson)
    (row,) = csv.DictReader(io.StringIO(say(root, "export", stdout_only=True)))
    return row["auto_score"], row["max_score"], row["notes"]


def test_a_new_lesson_goes_from_its_script_to_the_export(root):
    (root / "mine.py").write_text(OWN_LESSON, "utf-8")
    assert "Added the lesson 20_mine" in say(root, "add", "mine.py")
    assert len(seeds(root)) == 1
    assert "up to date" in say(root, "build")
    say(root, "handout", "20", "-o", "h.zip")
    assert "x + x" not in text_in(root, "release", "20_mine")
    assert graded_solution(root, "20_mine") == ("2", "2", "")
    say(root, "feedback", "20")
    say(root, "report", "20")
    assert "Double it" in (root / "feedback/ada/20_mine/20_mine.html").read_text("utf-8")
    for words in (["20"], ["double"]):
        solution = say(root, "solution", *words)
        assert "return x + x" in solution
        assert "Why" not in solution

    before = snapshot(root / "source")
    assert "has 20_mine already" in refusal(root, "add", "mine.py")
    assert "is a whole lesson" in refusal(root, "add", "20", "mine.py")
    assert "has the number 02" in refusal(root, "add", "02_mine", "mine.py")
    assert snapshot(root / "source") == before
    say(root, "drop", "20")
    say(root, "build")
    assert not (root / "source/20_mine").exists()


@pytest.mark.parametrize(
    ("words", "text", "cause"),
    [
        (["21_new"], OWN_LESSON.replace("x + x", "x * x"), "fails its own test"),
        (["21_new"], OWN_LESSON.replace(EXERCISE, ""), "holds no exercise"),
        (["../new"], OWN_LESSON, "no name for a lesson"),
        (["02_indexng"], EXERCISE, "There is no lesson '02_indexng'"),
        ([], EXERCISE, "name it first"),
    ],
    ids=["unsound", "empty", "name", "typo", "no lesson"],
)
def test_a_faulty_lesson_changes_nothing(root, words, text, cause):
    (root / "mine.py").write_text(text, "utf-8")
    before = snapshot(root)
    assert cause in refusal(root, "add", *words, "mine.py")
    assert snapshot(root) == before


def test_a_lesson_of_the_course_joins_a_class_that_lacks_it_with_the_classs_seed(root):
    say(root, "add", "11")
    (seed,) = seeds(root)
    assert f"CLASS_VALUE = {class_value_for(int(seed))}\n" in text_in(root, "release", "11_problem_set")
    assert "has 11_problem_set already" in refusal(root, "add", "11")
    say(root, "remove", "11", "1", "2")
    assert "**Time:** about 61 minutes, unless" in text_in(root, "release", "11_problem_set")
    for lesson in ("2", "3", "11"):
        say(root, "drop", lesson)
    assert "dropped/02_indexing" in say(root, "add", "2")
    assert seeds(root) == {seed}


def test_an_added_exercise_takes_its_own_lead_in_away_again(root):
    before = text_in(root, "release", LESSON)
    lead_in = "# %% [markdown]\n# ## Mine\n\n# %%\n# Set-up: two\nTWO = 2\n"
    (root / "mine.py").write_text(lead_in + EXERCISE.replace("2 * x", "TWO * x"), "utf-8")
    say(root, "add", "2", "mine.py")
    minutes = [
        int(re.search(r"Time:\*\* about (\d+)", x)[1]) for x in (before, text_in(root, "release", LESSON))
    ]
    assert 25 <= minutes[1] - minutes[0] <= 35
    assert "# Set-up: two" in say(root, "remove", "2", "double")
    assert text_in(root, "release", LESSON) == before


def test_several_exercises_go_at_once_and_the_text_follows(root):
    say(root, "remove", "2", "2", "3")
    assert "You will repair that in exercise 9." in text_in(root, "release", LESSON)
    assert "builds on `flip_column`" in refusal(root, "remove", "2", "flip_column")
    assert "was deleted" in say(root, "remove", "2", "flip_column", "network_backward")
    text = text_in(root, "release", LESSON)
    assert "You will repair that" not in text
    sittings = re.findall(r"(?:The first takes|Sitting \d of 2:) about (\d+)", text)
    assert f"**Time:** about {sum(map(int, sittings))} minutes, in 2 sittings." in text
    assert "gradschool drop" in refusal(root, "remove", "2", *range(1, 11))
    assert graded_solution(root, LESSON) == ("21", "24", "")


def test_a_lesson_cut_to_one_sitting_runs_from_top_to_bottom_and_is_graded(root, tmp_path):
    lesson, whole = "03_functions", notebook_in(root, "source", "03_functions")
    assert "has 5 sittings" in refusal(root, "remove", "3", "--keep-sitting", "6")
    say(root, "remove", "3", "--keep-sitting", "2")
    text = text_in(root, "release", lesson)
    assert re.findall(r"### Exercise (\d+)", text) == ["1", "2", "3"]
    assert re.search(r"\*\*Time:\*\* about \d\d minutes\.", text)
    assert "**Sitting" not in text
    assert "one sitting already" in refusal(root, "remove", "3", "--keep-sitting", "2")
    (kept,) = root.glob("dropped/*/*.ipynb")
    assert whole.cells[7].source.partition("\n")[0] in kept.read_text("utf-8")

    work = NotebookClient(solved_in(root, lesson), shutdown_kernel="immediate").execute(cwd=tmp_path)
    assert "3 of 3 exercises" in work.cells[-1].outputs[-1].data["text/plain"]
    assert graded_solution(root, lesson) == ("8", "8", "")
