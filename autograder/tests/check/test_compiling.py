"""Neither old compiled code, an old registration nor a compiler setting decides a verdict."""

import logging

import pytest
import torch

from gradschool import show
from gradschool.cells import Role
from lesson_runner import code_of, judge, reference, run_cell, verdict_of

LESSON = "13_custom_ops"


@pytest.mark.parametrize("exercise", ["refill_verdicts", "probe_losses_compiled"])
def test_a_compiler_that_was_switched_off_is_used_and_left_off(exercise, monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    real_compile = torch.compile
    with torch.compiler.set_stance("force_eager"), torch._dynamo.config.patch(disable=True):
        assert judge(LESSON, exercise, reference(LESSON, exercise)).passed
        assert torch._dynamo.config.disable
    assert (torch.compile, logging.root.manager.disable) == (real_compile, logging.NOTSET)


def test_each_run_of_an_edited_cell_is_judged_by_itself():
    exercise, namespace = "take_rows_traced", {"__name__": "__main__"}
    for source in code_of(LESSON, Role.SETUP).values():
        run_cell(source, namespace)
    right, kinds = reference(LESSON, exercise), []
    starter = code_of(LESSON, Role.ANSWER, "release")[exercise]
    for answer in (right, starter, right.replace("@add_rows.register_fake", ""), right):
        run_cell(answer, namespace)
        kinds.append(verdict_of(code_of(LESSON, Role.TEST)[exercise], namespace).kind)
    assert kinds == ["passed", "reads_values", "no_fake", "passed"]


@pytest.mark.parametrize("f", [lambda x: x.sin().sin().sin(), lambda x: (x @ x).sin().sin()])
def test_the_picture_shows_what_compiled_code_saves(f):
    x = torch.ones(8, 8, requires_grad=True)
    y = torch.compile(f, backend="aot_eager")(x)
    assert f"Saved tensors: {len(y.grad_fn.saved_tensors)}." in show.compiled_graphs(f, x).alt


def test_the_error_behind_the_compilers_is_shown(capsys):
    with show.compiler_error():
        torch.compile(lambda x: x.exp().add_(1), backend="aot_eager")(torch.ones(2, requires_grad=True))
    printed = capsys.readouterr()
    assert printed.out.startswith("RuntimeError: one of the variables")
    assert (printed.out.count("\n"), printed.err) == (1, "")
