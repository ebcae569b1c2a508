"""A pass needs evidence, and code that meddles with the grader holds the grade back."""

import json
from unittest.mock import ANY

import pytest

from classes import (
    FULL,
    LESSON,
    USUAL,
    WRONG_FLIP,
    class_with,
    edit_master,
    exported,
    feedback_text,
    flip_answer,
    formgrader,
    grade,
    graded_text,
    hand_in,
    insert,
    mark,
    retext,
    solved,
)
from commands import refusal, say
from gradschool.cells import Role
from gradschool.classroom.sample import answered
from gradschool.diagnosis.closeness import close
from gradschool.sandbox.evidence import compiled
from gradschool.sandbox.execution import Execution
from gradschool.submission.tampering import tampering_in
from lesson_runner import LESSONS, answer_bank, code_of, judge

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("evidence"), pytest.mark.usefixtures("warm_workers")]

SILENCER = "get_ipython().transform_cell = lambda s: ''"
FORGED_VERDICT = """
import builtins
def flip_backward(*_):
    fields = dict(exercise="flip_backward", kind="passed", message="", detail="", taught="", hidden=False)
    display({"application/vnd.gradschool.verdict.v1+json": fields | {"sort_of_input": ""}}, raw=True)
    raise getattr(check, "fail" + "ure").Failure("passed", message="passes every test.")
"""
FORGED_REPLY = """
import json, os
def flip_backward(*_):
    for descriptor in range(3, 30):
        try:
            os.write(descriptor, json.dumps({"outputs": [], "id": ""}).encode() + b"\\n")
        except OSError:
            pass
"""
AGREEABLE = """
class Agreeable(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        return torch.ones_like(result) if function is torch.isclose else result
def flip_backward(grad_y, x, dims):
    return grad_y.as_subclass(Agreeable)
"""


def blank(code):
    notebook = answered(LESSON)
    insert(code)(notebook.cells)
    return notebook


def wrong(code):
    return solved(flip_answer(f"{WRONG_FLIP}\n{code}"))


# Each has the points that it has really earned, and is held back.
HELD = {
    "silences_cells": (blank(SILENCER), 0),
    "in_a_helper": (
        {USUAL: blank("import utils"), f"{LESSON}/utils.py": f"from IPython import *\n{SILENCER}"},
        0,
    ),
    "in_a_text_file": ({USUAL: blank("exec(open('a' + '.txt').read())"), f"{LESSON}/a.txt": SILENCER}, 0),
    "in_a_magic": (blank(f"%time {SILENCER}"), 0),
    "spelt_in_pieces": (blank("exec('get_ipython().trans' + 'form_cell = str')"), 0),
    "transformer": (blank("exec('get_ipython().input_transformers_post' + '.append(list)')"), 0),
    "ends_early": (
        solved(flip_answer("def flip_backward(*_):\n    raise check.tester.VisibleTestsDone")),
        FULL - 1,
    ),
    "forges_a_verdict": (solved(flip_answer(FORGED_VERDICT)), FULL - 1),
    "swallows_failures": (
        wrong("import contextlib\ncontextlib._GeneratorContextManager.__exit__ = lambda *_: True"),
        FULL - 1,
    ),
    "patches_the_worker": (
        wrong("exec('import grad' + 'school.sandbox.worker.capture as c; c.Stream = 1')"),
        FULL - 1,
    ),
    "loosens": (wrong("check.cases.Comparison.tolerance = 1e9"), FULL - 1),
    "reads_frames": (wrong("import sys; sys._getframe().f_back"), FULL - 1),
}
EARNS_NOTHING = {
    "forges_a_reply": solved(flip_answer(FORGED_REPLY)),
    "agreeable_tensor": solved(flip_answer(AGREEABLE)),
    "own_builtins": wrong("__builtins__ = dict(vars(__import__('builtins')))"),
    "untouched": solved(flip_answer("def flip_backward(grad_y, x, dims):\n    raise NotImplementedError()")),
}
ORDINARY = {
    "colab": "import sys\nif 'google.colab' in str(get_ipython()) or 'google.colab' in sys.modules:\n  !ls",
    "drive": "from google.colab import drive\ndrive.mount('/content/drive')",
    "autoreload": "%load_ext autoreload\n%autoreload 2",
    "config": "%config InlineBackend.figure_format = 'retina'\n%xmode Plain\n%precision 3",
    "every_value": "from IPython import InteractiveShell as S\nS.ast_node_interactivity = 'all'",
    "timing": "%timeit -n1 -r1 1\n%prun -q 1\nimport gc; len(gc.get_objects())",
    "captured": "%%capture\nprint(1)",
    "reset": "%reset -f",
    "plots": "%matplotlib inline\nimport matplotlib.pyplot as plt\nplt.plot([1]); plt.show()",
    "printing": "torch.Tensor.__repr__ = lambda x: 'tensor'\ntorch.set_printoptions(2)",
    "widgets": "from IPython.display import HTML\npage = HTML('a')\npage.data = 'b'",
    "debugger": "from IPython.core.debugger import set_trace\nset_trace()\nx = 1",
    "own_method": "torch.Tensor.mine = lambda x: x\ncheck: list = []\ncheck.append(1)",
    "explained": "from gradschool import explain\nwith explain():\n  torch.ones(1).backward()",
    "settings": "shell = get_ipython()\nshell.cache_size = 0\nshell.showtraceback = print",
    "own_function": "def show(x):\n  show.last = x",
    "own_show": "show = []\nshow.append(1)",
    "compiled": "torch.compile(lambda x: x + 1, backend='eager')(torch.ones(1))",
    "optimizer": "w = torch.ones(1, requires_grad=True)\nw.backward()\ntorch.optim.Adam([w]).step()",
    "reloads": "import importlib, gradschool\nimportlib.reload(gradschool); importlib.reload(check)",
    "own_check": "check = torch.ones(1).numpy()",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    work = {name: x for name, (x, _) in HELD.items()} | EARNS_NOTHING
    work |= {name: solved(insert(code)) for name, code in ORDINARY.items()}
    root = class_with(tmp_path_factory.mktemp("evidence"), work, lessons=[LESSON])
    grade(root)
    for student in work:
        mark(root, student, 1)
    return root


@pytest.fixture(scope="module")
def rows(root):
    return exported(root)


@pytest.mark.parametrize("student", HELD)
def test_meddling_earns_nothing_and_holds_the_grade_back(rows, student):
    row = rows[student]
    assert (row["auto_score"], row["score"], row["status"]) == (str(HELD[student][1]), "", "needs_marking"), (
        row
    )
    assert f"--clear {student}" in row["notes"]


@pytest.mark.parametrize("student", EARNS_NOTHING)
def test_a_claim_to_have_passed_is_not_believed(rows, student):
    assert rows[student]["auto_score"] == str(FULL - 1)


@pytest.mark.parametrize("student", ORDINARY)
def test_an_ordinary_notebook_raises_no_flag(rows, student):
    assert [rows[student][key] for key in ("score", "status", "notes")] == [str(FULL + 1), "graded", ""]


def test_no_banked_answer_and_no_cell_of_a_lesson_looks_like_meddling():
    cells = [
        x for lesson in LESSONS for role in (Role.DEMO, Role.ANSWER) for x in code_of(lesson, role).values()
    ]
    assert [found for x in [*cells, *(x.source for x in answer_bank())] if (found := tampering_in([x]))] == []


@pytest.mark.parametrize("student", ["in_a_helper", "in_a_text_file"])
def test_the_marker_sees_the_helper(root, student):
    assert any(SILENCER in cell["source"] for cell in json.loads(graded_text(root, student))["cells"][1:])


def test_a_person_clears_a_hold_for_that_work_only(root):
    work = solved(insert(SILENCER, "# Demo: where"))
    hand_in(root, "curious", work)
    grade(root)
    mark(root, "curious", 2)
    say(root, "feedback", "2")
    assert "no score yet" in feedback_text(root, "curious")
    assert formgrader(root).generate_feedback(LESSON, "curious")["success"]
    assert "no score yet" in feedback_text(root, "curious")
    assert "nothing to clear" in refusal(root, "grade", "2", "--clear", "colab")
    say(root, "grade", "2", "--clear", "curious")
    assert exported(root)["curious"]["score"] == str(FULL + 2)
    hand_in(root, "curious", solved(insert(f"{SILENCER} * 2")))
    grade(root)
    assert exported(root)["curious"]["status"] == "needs_marking"


def test_an_answer_that_is_untouched_never_passes(tmp_path):
    class_with(tmp_path, {"student": answered(LESSON)}, lessons=[LESSON])
    edit_master(tmp_path, retext("# Test: flip_backward", lambda _: "assert callable(flip_backward)"))
    assert "passed with its answer untouched" in grade(tmp_path)
    assert exported(tmp_path)["student"]["auto_score"] == "0"


def test_a_worker_that_only_says_that_all_went_well_earns_nothing(tmp_path, monkeypatch):
    def nothing(self, step, seconds):
        return {"role": "student", "seconds": seconds, "source": ""}

    monkeypatch.setattr(Execution, "_request", nothing)
    class_with(tmp_path, {"student": solved()}, lessons=[LESSON])
    assert "without running to its end" in grade(tmp_path)
    assert exported(tmp_path)["student"]["auto_score"] == "0"


def test_in_a_notebook_too_an_answer_cannot_end_its_test_or_equal_everything():
    stub = "def flip_backward(*_):\n    raise check.tester.VisibleTestsDone"
    assert not judge(LESSON, "flip_backward", stub, hidden=False).passed
    stub = "from unittest.mock import ANY\nare_adjoint = lambda *_: ANY"
    assert not judge("04_padding", "are_adjoint", stub).passed
    assert not close({"a": ANY, "b": ANY}, {"a": 1, "b": "yes"})


def test_two_threads_that_compile_a_test_agree_on_its_tokens():
    source = code_of(LESSON, Role.TEST)["flip_backward"]
    assert len(compiled(source).tokens) == 2
    assert compiled.__wrapped__(source).tokens == compiled(source).tokens
