"""Lets a test use `torch.compile`, whatever was compiled or set before it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from gradschool import torch_internals as internals
from gradschool.diagnosis.failure import Failure
from gradschool.show.errors import without_reports
from gradschool.tracing.tensors import walk

# It needs no C++ compiler.
BACKEND = "aot_eager"


@contextmanager
def fresh_compiler() -> Iterator[None]:
    """No compiled code enters or leaves the block. An error in traced code comes out as itself."""
    real_compile = torch.compile

    def checked_compile(*arguments: Any, **options: Any) -> Any:
        if options.get("backend") != BACKEND:
            message = f'it calls `torch.compile` without `backend="{BACKEND}"`.'
            raise Failure("other_backend", message=message)
        return real_compile(*arguments, **options)

    torch.compiler.reset()
    try:
        with (
            patch.dict(os.environ, TORCHDYNAMO_DISABLE="0"),
            patch.object(torch, "compile", checked_compile),
            internals.default_compiler_settings(),
            torch.compiler.set_stance("default"),
            without_reports(),
        ):
            yield
    except Exception as error:
        raise internals.error_behind(error) from None
    finally:
        torch.compiler.reset()


def leaves_of_compiled_code(output: Tensor) -> set[Tensor]:
    """The leaves behind `output` that get their gradient straight from a compiled graph."""
    compiled = (x for node, x in walk([output.grad_fn]).items() if node.name() == internals.COMPILED_NODE)
    return {x.variable for sources in compiled for x in sources if isinstance(x, internals.AccumulateGrad)}
