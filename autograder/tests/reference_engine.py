"""Lesson 09's engine, put together from its set-up cells and solutions."""

import contextlib
import io

from gradschool.cells import Role
from gradschool.check.engines import Engine
from lesson_runner import code_of, reference, run_cell

LESSON = "09_engine"


def solved(*edits, stage="source"):
    """The lesson's namespace, after each `(old, new)` of `edits`. The released stage is unsolved."""
    answers = code_of(LESSON, Role.ANSWER, stage)
    written = [reference(LESSON, name) for name in answers] if stage == "source" else answers.values()
    source = "\n\n".join([*code_of(LESSON, Role.SETUP).values(), *written])
    for old, new in edits:
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    namespace = {"__name__": "__main__"}
    with contextlib.redirect_stdout(io.StringIO()):
        run_cell(source, namespace)
    return namespace


def engine_from(namespace):
    return Engine(namespace["tensor"], namespace["pad"], namespace["EngineError"])
