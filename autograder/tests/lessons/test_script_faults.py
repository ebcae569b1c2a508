"""What an instructor's script may leave out, and how its faults are reported."""

import re

import pytest

from gradschool.errors import UserError
from gradschool.lessons.compiler import compile_lesson
from own_scripts import EXERCISE, OWN_LESSON

SECOND = EXERCISE.replace("double", "twice")
PROMPT, ANSWER, TEST = re.split(r"(?=# %%)", EXERCISE)[1:]


def compiled(tmp_path, text, strict=False):
    (tmp_path / "20_mine.py").write_text(text, "utf-8")
    return compile_lesson(tmp_path / "20_mine.py", strict=strict)


def faults(tmp_path, text, strict=False):
    """Each one's message, with the text of the line that it names."""
    with pytest.raises(UserError) as refused:
        compiled(tmp_path, text, strict)
    lines = str(refused.value).splitlines()
    return [(text.split("\n")[int(re.search(r"line (\d+)", x)[1]) - 1].strip(), x) for x in lines]


@pytest.mark.parametrize(
    "labels", [[], ["Hint"], ["Hint 1"], ["Hint 1", "Hint 2", "Hint 3"]], ids=lambda x: "+".join(x)
)
@pytest.mark.parametrize("gap", ["#\n", ""], ids=["paragraphs", "lines"])
def test_any_number_of_hints_is_folded_away(tmp_path, labels, gap):
    hints = "".join(f"{gap}# {label}: Add.\n" for label in labels)
    prompt = compiled(tmp_path, OWN_LESSON.replace("twice `x`.\n", f"twice `x`.\n{hints}")).cells[2]
    assert re.findall(r"<summary>(.*)</summary>\n\nAdd.\n\n</details>", prompt.source) == labels


def test_the_courses_own_lessons_need_hints_and_a_reason(tmp_path):
    (_, hints), (_, reason) = faults(tmp_path, OWN_LESSON, strict=True)
    assert "Hint 2" in hints
    assert "# Why:" in reason


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("# # 20 · My own lesson", "# Hello", "# Hello", "heading"),
        ('"double" points=2', '"double"', '# %% [markdown] exercise="double" minutes=30', "`points=`"),
        ("minutes=30", 'minutes="x"', "minutes=", "takes a number"),
        ('exercise="double"', "exercise=double", "exercise=double", "options cannot be read"),
        ('exercise="double"', 'exercise="dubble"', "# Answer: double", "`dubble`"),
        ('[markdown] exercise="double"', 'exercise="double"', "exercise=", "Markdown cell"),
        ("# ### Double it", "# Double it", "# Double it", "### Title"),
        (PROMPT, "", "# Answer: double", "no prompt"),
        (ANSWER, "", "# ### Double it", "“Answer: double”"),
        (TEST, "", "# ### Double it", "“Test: double”"),
        (ANSWER + TEST, f"{TEST}\n{ANSWER}", "# ### Double it", "“Answer: double”"),
        ("# Answer: double\n", "", "def double(x):", "begin a code cell"),
        ("# Test: double\n", "", '@check.exercise("double")', "begin a code cell"),
        ("# Test: double", "# Test: dubble", "# Test: dubble", "under one name"),
        ('exercise("double")', 'exercise("d")', "# Test: double", "this name"),
        ("return x + x", "return x +", "return x +", "invalid syntax"),
        ("    ### END SOLUTION\n", "", "### BEGIN SOLUTION", "END SOLUTION"),
        ("    ### BEGIN HIDDEN TESTS\n", "", "### END HIDDEN TESTS", "BEGIN HIDDEN"),
        (EXERCISE, EXERCISE * 2, 'exercise="double"', "already taken"),
        (EXERCISE, '\n# %% problem="flips"\n# %% problem="arity"\n', "flips", "indexing"),
    ],
    ids=lambda x: x[:12],
)
def test_one_mistake_is_one_fault_at_its_line(tmp_path, old, new, line, cause):
    found = faults(tmp_path, OWN_LESSON.replace(old, new) + SECOND)
    # A generated problem also lacks its login cell, which is said once.
    assert len(found) == 1 + ("flips" in new), found
    assert line in found[0][0]
    assert cause in found[0][1]


def test_all_faults_are_reported_at_once(tmp_path):
    text = (OWN_LESSON + SECOND).replace(" points=2", "").replace("x + x", "x +")
    found = faults(tmp_path, f"# ---\n# jupyter:\n#   a: 1\n# ---\n\n{text}\n# %%\n# Demo: d\n1\nimport os\n")
    assert [line.split(" minutes")[0] for line, _ in found] == [
        *('# %% [markdown] exercise="double"', "return x +"),
        *('# %% [markdown] exercise="twice"', "return x +"),
        "import os",
    ]
