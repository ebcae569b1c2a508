"""What goes with an exercise, and what is left of a lesson that is cut to one sitting."""

import copy
import re
from contextlib import suppress
from functools import cache

import pytest
from nbformat import v4

from gradschool.cells import Role
from gradschool.code_analysis import analyse
from gradschool.errors import UserError
from gradschool.lessons.catalog import find_lesson
from gradschool.lessons.compiler import compile_lesson
from gradschool.lessons.mentions import update_mentions
from gradschool.lessons.removal import Pruner, sections_pointed_to
from gradschool.lessons.timing import update_times
from lesson_runner import LESSONS, code_of, needs_of
from own_scripts import EXERCISE, OPENING

every_lesson = pytest.mark.parametrize("lesson", LESSONS)
# Lesson 09's classes have methods that call the learner's later answers. No test of a part uses those.
CALLS_AHEAD = ("# Set-up: node", "# Set-up: var")


@cache
def pruner(lesson):
    return Pruner(find_lesson(lesson).master, find_lesson(lesson).name)


def text(cells):
    return "\n\n".join(cell.source for cell in cells)


def undefined(cells):
    """By cell, the names that it uses and that no cell up to it defines."""
    defined, found = set(), set()
    for cell in (x for x in cells if x.cell_type == "code"):
        code = analyse(cell.source)
        defined |= code.binds
        if not cell.source.startswith(CALLS_AHEAD):
            found |= {(cell.id, name) for name in code.reads - defined}
    return found


def removals(lesson):
    """Of each exercise, with those that build on it; and of all sittings but one."""
    needs = {name: needs_of(lesson, name) for name in code_of(lesson, Role.TEST)}
    for name in (x.name for x in find_lesson(lesson).exercises):
        yield pruner(lesson).without([name, *(user for user in needs if name in needs[user])])
    for number in range(1, pruner(lesson).sittings + 1):
        with suppress(UserError):
            yield pruner(lesson).only_sitting(number)


@every_lesson
def test_whatever_is_removed_the_rest_has_what_it_uses_and_points_to(lesson):
    master = find_lesson(lesson).master
    before, headings = undefined(master.cells), set(re.findall(r"^## (.*)", text(master.cells), re.M))
    for removal in removals(lesson):
        left, ids = text(removal.cells), [cell.id for cell in removal.cells]
        assert undefined(removal.cells) <= before, removal.exercises
        remaining = set(re.findall(r"^## (.*)", left, re.M))
        assert sections_pointed_to(lesson, [left]) <= remaining
        assert headings & {"How the checks work", "The rule", "Where you stand"} <= remaining
        assert (ids[0], ids[-1], "setup-imports" in ids) == ("cell-0", "standing", True)
        for name in (x.name for x in find_lesson(lesson).exercises):
            stays = name not in removal.exercises
            assert (f"prompt-{name}" in ids, f"answer-{name}" in ids) == (stays, stays)
            if f"test-{name}" in ids:
                assert not set(needs_of(lesson, name)) & set(removal.exercises)


@every_lesson
def test_removing_nothing_changes_nothing_not_even_the_times(lesson):
    master = find_lesson(lesson).master
    again = copy.deepcopy(master)
    again.cells = pruner(lesson).without([]).cells
    update_times(again, master.cells)
    assert again == master


def test_a_lead_in_goes_but_a_section_stays_while_an_exercise_stands_under_it():
    assert pruner("02").without(["flip_backward"]).others == []
    assert pruner("02").without(["roll_backward"]).others[1:] == ["# Demo: roll"]
    both = pruner("02").without(["flip_backward", "roll_backward"])
    assert (both.others[0], len(both.others)) == ("## Flip and roll", 4)


def test_a_set_up_cell_goes_with_the_only_exercise_that_needs_it():
    others = pruner("02").without(["writes_that_land"]).others
    assert (others[0], others[-1]) == ("## Views and copies", "# Set-up: writes_that_land")
    assert "# Set-up: scan_by_entries" in text(pruner("06").without(["scan_line"]).cells)


def test_a_set_up_cell_that_the_text_describes_stays():
    assert "# Set-up: node" in text(pruner("09").only_sitting(1).cells)


def test_a_section_stays_while_a_test_of_another_lesson_points_to_it():
    assert "## Back where it came from" in pruner("02").without(["slice_backward"]).others
    assert pruner("02").without(["slice_backward"], ["Back where it came from"]).others == []


def test_a_sitting_keeps_the_exercises_that_it_builds_on_unless_the_builder_goes():
    needed = {"pool_backward", "flip_column"}
    assert not needed & set(pruner("02").only_sitting(3).exercises)
    assert needed <= set(pruner("02").only_sitting(3, ["network_backward"]).exercises)
    with pytest.raises(UserError, match="`network_backward` builds on `pool_backward`"):
        pruner("02").only_sitting(3, ["pool_backward"])


def test_a_demonstration_that_a_later_one_uses_stays_with_its_teaching():
    left = text(pruner("03").only_sitting(2).cells)
    assert "# Demo: a bias that never trains" in left
    assert "# Demo: choose what backward returns" in left
    assert "six_returns" not in left.partition("## The rule")[0]


def test_a_lesson_without_sections_keeps_its_opening_and_its_closing(tmp_path):
    setup = "\n# %%\n# Set-up: two\nTWO = 2\n"
    second = EXERCISE.replace("double", "twice").replace("2 * x", "TWO * x")
    lead_in, closing = (f"\n# %% [markdown]\n# {words}\n" for words in ("Once more.", "Well done."))
    (tmp_path / "20_a.py").write_text(OPENING + setup + EXERCISE + lead_in + second + closing, "utf-8")
    removal = Pruner(compile_lesson(tmp_path / "20_a.py", strict=False), "20_a").without(["twice"])
    assert removal.others == ["# Set-up: two", "Once more."]
    assert removal.cells[-2].source == "Well done."


@pytest.mark.parametrize(
    ("is_prompt", "old", "new"),
    [
        (False, "See `x.data` in exercise 3. Go on.", "See `x.data` in exercise 2. Go on."),
        (False, "Go on. **Exercise 2 shows it.** Stop.", "Go on. Stop."),
        (True, "Use exercise 2.", "Use an exercise that was left out."),
        (False, "As in exercise 3 of lesson 01.", None),
        (False, "It uses exercises 1 to 3.", None),
    ],
)
def test_a_sentence_follows_the_exercise_that_it_names_or_is_left_to_check(is_prompt, old, new):
    cell = v4.new_markdown_cell(old, metadata={"nbgrader": {}} if is_prompt else {})
    _, doubtful = update_mentions([cell], ["a", "b", "c"], ["a", "c"])
    assert (cell.source, doubtful) == ((new, []) if new else (old, [old]))
