"""Keeps a verdict independent of global state, and a test cell's stderr empty."""

import gc
import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from typing import TextIO
from unittest.mock import patch

import torch

from gradschool import torch_internals as internals

MOST_PRINTED = 10_000


class _Relay(io.TextIOBase):
    """Passes on the first `allowance` characters written to it."""

    def __init__(self, stream: TextIO, allowance: int) -> None:
        self._stream, self._allowance = stream, allowance

    def write(self, text: str) -> int:
        if self._allowance > 0:
            self._stream.write(text[: self._allowance])
            self._allowance -= len(text)
            if self._allowance <= 0:
                self._stream.write("\n[further output is not shown]\n")
        return len(text)


@contextmanager
def printing_at_most(characters: int) -> Iterator[None]:
    # nbgrader gives no points to a cell that wrote to stderr, so that goes to stdout too.
    relay = _Relay(sys.stdout, characters)
    with redirect_stdout(relay), redirect_stderr(relay):
        yield


@contextmanager
def silenced() -> Iterator[None]:
    with printing_at_most(0):
        yield


@contextmanager
def torch_modes_restored() -> Iterator[None]:
    """Undoes what an answer does to grad mode and the default dtype."""
    dtype = torch.get_default_dtype()
    try:
        with torch.set_grad_enabled(torch.is_grad_enabled()):
            yield
    finally:
        torch.set_default_dtype(dtype)


@contextmanager
def _without_function_modes() -> Iterator[None]:
    """`torch.set_default_device` works by leaving one of these in force."""
    modes = [internals.pop_function_mode() for _ in range(internals.count_function_modes())]
    try:
        yield
    finally:
        for mode in reversed(modes):
            internals.push_function_mode(mode)


@contextmanager
def _without_global_hooks() -> Iterator[None]:
    # In torch 2.10, an error inside `checkpoint` leaves its hooks in force until its frames are collected.
    # If that happened during a test, it would remove the test's own hooks.
    if internals.top_saved_tensors_hooks(True):
        gc.collect()
    packers = []
    while pair := internals.top_saved_tensors_hooks(True):
        packers.append(pair)
        internals.pop_saved_tensors_hooks()
    try:
        with ExitStack() as stack:
            for hooks in internals.GLOBAL_MODULE_HOOKS:
                stack.enter_context(patch.dict(hooks, clear=True))
            yield
    finally:
        for pair in reversed(packers):
            internals.push_saved_tensors_hooks(*pair)


@contextmanager
def _fresh_accelerator(device: torch.device) -> Iterator[None]:
    """A GPU has a random generator and an autocast switch of its own."""
    module = torch.get_device_module(device.type)
    state = module.get_rng_state()
    try:
        with torch.autocast(device.type, enabled=False):
            module.manual_seed(0)
            yield
    finally:
        module.set_rng_state(state)


@contextmanager
def fresh_state(device: torch.device | None = None) -> Iterator[None]:
    """torch as a new kernel has it, with a fixed seed. The learner's settings come back afterwards."""
    with (
        _without_function_modes(),
        _without_global_hooks(),
        warnings.catch_warnings(action="ignore"),
        torch_modes_restored(),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        torch.autograd.set_detect_anomaly(False),
        torch.random.fork_rng(devices=[]),
        _fresh_accelerator(device) if device and device.type != "cpu" else nullcontext(),
    ):
        torch.set_default_dtype(torch.float32)
        torch.default_generator.manual_seed(0)
        yield
