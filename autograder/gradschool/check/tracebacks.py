"""Turns an exception into a diagnosis that shows the learner's own line and none of ours."""

import linecache
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

import torch

from gradschool.check.failure import Failure
from gradschool.verdict import NOT_ATTEMPTED

_LIBRARIES = (
    str(Path(__file__).parents[1]),
    str(Path(torch.__file__).parents[1]),
    sysconfig.get_path("stdlib"),
    "<frozen",
)
# The files that test functions were defined in. Their lines may be hidden tests.
TEST_FILES: set[str] = set()

# Fragments that have outlived changes to the wording of torch's errors.
_KIND_OF_ERROR = {
    "backward through the graph a second time": "freed_graph",
    "does not require grad and does not have a grad_fn": "graph_cut",
    "leaf Variable that requires grad": "leaf_modified",
    "is a view and": "view_modified",
    "modified by an inplace operation": "saved_modified",
    "to be on the same device": "wrong_device",
    "did not match Double": "wrong_dtype",
    "did not match Float": "wrong_dtype",
    "same scalar type": "wrong_dtype",
    "same dtype": "wrong_dtype",
    "dtypes match": "wrong_dtype",
    "Expected self.dtype to be equal": "wrong_dtype",
    "expected scalar type": "wrong_dtype",
}
_MOST_ERROR_TEXT = 600


def is_learners(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return file not in TEST_FILES and not file.startswith(_LIBRARIES) and frame.f_code.co_name != "<module>"


def _own_line(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The first of `frames`, innermost first, that is the learner's; as a line of a diagnosis."""
    for frame, number in frames:
        if is_learners(frame):
            code = frame.f_code
            text = linecache.getline(code.co_filename, number).strip()
            return f"In `{code.co_qualname}`, line {number}: `{text}`\n" if text else ""
    return ""


def current_line() -> str:
    return _own_line(traceback.walk_stack(sys._getframe()))


def failure_from(error: BaseException) -> Failure:
    if isinstance(error, Failure):
        return error
    line = _own_line(reversed(list(traceback.walk_tb(error.__traceback__))))
    text = str(error).strip()[:_MOST_ERROR_TEXT]
    if isinstance(error, NotImplementedError) and not text:
        return Failure(
            NOT_ATTEMPTED, "Replace `raise NotImplementedError()` with your code, and run that cell."
        )
    if isinstance(error, NameError) and not line:
        return Failure(NOT_ATTEMPTED, f"`{error.name}` is not defined. Run the cell that defines it first.")
    if isinstance(error, KeyboardInterrupt):
        return Failure("interrupted", f"{line}Look for a loop that never ends, or that takes too many steps.")
    if isinstance(error, AssertionError) and not line:
        return Failure("wrong_values", text, message="a test's condition does not hold.")
    kind = next((kind for fragment, kind in _KIND_OF_ERROR.items() if fragment in text), "raised")
    return Failure(kind, f"{line}{type(error).__name__}: {text}")
