"""Scripts as an instructor would write them, and a student's answers to a class's own lesson."""

import nbformat

from gradschool.cells import Role, marker_of
from gradschool.lessons.solutions import solution_in

OPENING = """\
# %% [markdown]
# # 20 · My own lesson

# %%
# Set-up: imports
import torch

from gradschool import check

check.begin()
"""
# It has no hint and no reason.
EXERCISE = """
# %% [markdown] exercise="double" points=2 minutes=30
# ### Double it
#
# Return twice `x`.

# %%
# Answer: double
def double(x):
    ### BEGIN SOLUTION
    return x + x
    ### END SOLUTION

# %%
# Test: double
@check.exercise("double")
def test(t):
    case = t.function(double, like=lambda x: 2 * x)
    case(x=t.floats(3))
    ### BEGIN HIDDEN TESTS
    case(x=t.floats(2, 2))
    ### END HIDDEN TESTS
"""
OWN_LESSON = OPENING + EXERCISE


def notebook_in(root, stage, lesson):
    return nbformat.read(root / stage / lesson / f"{lesson}.ipynb", as_version=4)


def text_in(root, stage, lesson):
    return "\n\n".join(cell.source for cell in notebook_in(root, stage, lesson).cells)


def solved_in(root, lesson):
    """The class's release, with the class's solutions."""
    answers = {marker_of(x.source): x.source for x in notebook_in(root, "source", lesson).cells}
    notebook = notebook_in(root, "release", lesson)
    for cell in notebook.cells:
        if (marker := marker_of(cell.source)) and marker.role == Role.ANSWER:
            cell.source = f"{cell.source.splitlines()[0]}\n{solution_in(answers[marker]).text}"
    return notebook
