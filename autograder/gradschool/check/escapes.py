"""Notices an answer stepping around autograd, which makes its errors go away and repairs nothing."""

import sys
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from gradschool.check.devices import tensors_in
from gradschool.check.failure import Failure
from gradschool.check.tracebacks import current_line, is_learners

_CUTS = "takes a tensor out of the graph. The error is gone because part of the gradient is."
_UNSEEN = "reaches the same memory without moving its version counter, so autograd cannot see a write."


class Escapes(TorchFunctionMode):
    # A way round the version check, which is never a repair.
    unchecked: Failure | None = None
    # A cut in the graph, which is to blame if the gradient then comes out wrong.
    cut: Failure | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_property = func.__name__ in ("__get__", "__set__")
        name = func.__self__.__name__ if is_property else func.__name__
        tracked = any(tensor.requires_grad for tensor in tensors_in(args))
        if is_learners(sys._getframe(1)):
            if name in ("data", "numpy"):
                self.unchecked = self.unchecked or _silenced(f"`.{name}` {_UNSEEN}")
            elif tracked and name in ("detach", "detach_"):
                self.cut = self.cut or _silenced(f"`detach` {_CUTS}")
            elif tracked and not torch.is_grad_enabled() and not is_property:
                self.cut = self.cut or _silenced(f"`no_grad` {_CUTS}")
        return func(*args, **(kwargs or {}))


def _silenced(why: str) -> Failure:
    return Failure("error_silenced", f"{current_line()}{why}")
