"""Stands in for `torch.distributed`, so that a program for several processes runs in one, with no network.

A process runs until it needs data from the others, and is then stopped. When all have stopped, each runs
again from its start, and this time gets that data. There are no threads, so nothing can hang, and autograd
and the checks behave as they do anywhere else.
"""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from enum import Enum
from typing import Any, NamedTuple

import torch
from torch import Tensor


class ProcessMismatch(RuntimeError):
    """Real processes would wait for each other until their time ran out, or crash."""


class _Op(Enum):
    SUM = "sum"
    AVG = "mean"
    MAX = "amax"
    MIN = "amin"
    PRODUCT = "prod"


def _reduced(tensors: list[Tensor], op: _Op) -> Tensor:
    """By its name, so that a member of the real `ReduceOp` works too."""
    return getattr(torch.stack(tensors), _Op[op.name].value)(0)


class _Call(NamedTuple):
    name: str
    sent: Tensor

    def __str__(self) -> str:
        return f"calls {self.name} with shape {tuple(self.sent.shape)} and {self.sent.dtype}"


class _Waiting(BaseException):
    """Stops a process at a collective operation that the others have not reached."""


class _Work:
    def wait(self, timeout: Any = None) -> bool:
        return True


class Process:
    """What `torch.distributed` is to one process. There is only the default group."""

    ReduceOp = _Op

    def __init__(self, rank: int, world_size: int, completed: list[list[Tensor]]) -> None:
        self._rank, self._world_size, self._completed = rank, world_size, iter(completed)

    def get_rank(self, group: None = None) -> int:
        return self._rank

    def get_world_size(self, group: None = None) -> int:
        return self._world_size

    def all_gather(
        self, tensor_list: list[Tensor], tensor: Tensor, group: None = None, async_op: bool = False
    ) -> _Work | None:
        self._require_list("all_gather", tensor_list, like=tensor)
        for target, received in zip(tensor_list, self._exchange("all_gather", tensor), strict=True):
            target.detach().copy_(received)
        return _Work() if async_op else None

    def all_reduce(
        self, tensor: Tensor, op: _Op = _Op.SUM, group: None = None, async_op: bool = False
    ) -> _Work | None:
        # gloo takes the memory for one dense block, and silently writes to the wrong entries of any other.
        if not tensor.is_contiguous() and tensor.stride() != torch.empty_like(tensor).stride():
            raise ValueError("Tensors must be contiguous")
        # The real sum does not change the version counter either.
        tensor.data.copy_(_reduced(self._exchange("all_reduce", tensor), op))
        return _Work() if async_op else None

    def reduce_scatter(
        self,
        output: Tensor,
        input_list: list[Tensor],
        op: _Op = _Op.SUM,
        group: None = None,
        async_op: bool = False,
    ) -> _Work | None:
        self._require_list("reduce_scatter", input_list, like=output)
        received = self._exchange("reduce_scatter", torch.stack(input_list))
        output.detach().copy_(_reduced(received, op)[self._rank])
        return _Work() if async_op else None

    def _require_list(self, name: str, tensors: list[Tensor], like: Tensor) -> None:
        if not isinstance(tensors, list):
            raise TypeError(f"{name} needs a list of tensors, and got a {type(tensors).__name__}")
        if len(tensors) != self._world_size:
            raise RuntimeError(f"{name} needs a list of length {self._world_size}, and got {len(tensors)}")
        for tensor in tensors:
            if tensor.dtype != like.dtype:
                raise ValueError(f"{name} needs tensors of the same dtype: {like.dtype} and {tensor.dtype}")
            if tensor.shape != like.shape:
                raise RuntimeError(f"{name} expected shape {tuple(like.shape)}, got {tuple(tensor.shape)}")
        # Raises if the devices differ, in the way that a dry run on `meta` notices.
        torch.stack([like, *tensors])

    def _exchange(self, name: str, tensor: Tensor) -> list[Tensor]:
        if (received := next(self._completed, None)) is None:
            raise _Waiting(_Call(name, tensor.detach().clone()))
        return received


def run_processes(program: Callable[[Process], Any], world_size: int) -> list[Any]:
    """What `program(dist)` returns in each process. It must make anew whatever it changes."""
    completed: list[list[Tensor]] = []
    while True:
        results, calls = [], {}
        with redirect_stdout(io.StringIO()) as printed:
            for rank in range(world_size):
                try:
                    with torch.random.fork_rng(devices=[]):
                        results.append(program(Process(rank, world_size, completed)))
                except _Waiting as waiting:
                    calls[rank] = waiting.args[0]
        if not calls:
            print(printed.getvalue(), end="")
            return results
        states = [str(calls.get(rank, "has finished")) for rank in range(world_size)]
        if len(set(states)) > 1:
            described = "; ".join(f"process {rank} {state}" for rank, state in enumerate(states))
            raise ProcessMismatch(f"Every process must make the same call, but {described}.")
        completed.append([call.sent for call in calls.values()])
