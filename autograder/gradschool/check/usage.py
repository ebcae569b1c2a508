"""Counts what a piece of code runs, allocates and saves. Nothing is ever timed."""

import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from gradschool import torch_internals as internals
from gradschool.check.devices import tensors_in
from gradschool.check.printing import only_printing
from gradschool.saved import newly_saved
from gradschool.torch_internals import DispatchMode

# A few numbers on `ctx` are shapes or options, and not data.
_LONGEST_SHAPE = 8


@dataclass
class Usage:
    result: Any = None
    # Calls of each ATen operator, such as "clone" or "add_".
    operators: Counter[str] = field(default_factory=Counter)
    # The size in bytes of each new block of memory, in order. A view or an in-place result is not new.
    allocations: list[int] = field(default_factory=list)
    # What the result's graph keeps for backward, and the memory that holds, each block counted once.
    saved: list[Tensor] = field(default_factory=list)
    saved_bytes: int = 0
    # The part of that which a Function keeps on `ctx` as lists, NumPy arrays or bytes.
    saved_outside_tensors: int = 0
    # How much of the new memory is still alive at the end, whatever object holds it.
    held_bytes: int = 0

    @property
    def allocated_bytes(self) -> int:
        return sum(self.allocations)


def _blocks(tensors: Iterable[Tensor]) -> dict[int, int]:
    dense = [internals.sparse_values(tensor) if tensor.is_sparse else tensor for tensor in tensors]
    return {storage.data_ptr(): storage.nbytes() for storage in _storages(dense)}


def _storages(tensors: Iterable[Tensor]) -> Iterator[Any]:
    for tensor in tensors:
        # A sparse tensor has no storage of its own, and forward mode's zero tangent has no memory.
        with suppress(RuntimeError):
            storage = tensor.untyped_storage()
            storage.data_ptr()
            yield storage


def _bytes_outside_tensors(value: Any) -> int:
    if isinstance(value, np.ndarray | bytes | bytearray):
        return value.nbytes if isinstance(value, np.ndarray) else len(value)
    numbers = sum(isinstance(leaf, int | float) for leaf in internals.tree_leaves(value))
    return 8 * numbers if numbers > _LONGEST_SHAPE else 0


class _Counting(DispatchMode):
    def __init__(self, usage: Usage) -> None:
        super().__init__()
        self.usage = usage
        self.storages: list[weakref.ref[Any]] = []
        self._adopted: set[int] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if only_printing():
            return result
        self.usage.operators[name := func.overloadpacket.__name__] += 1
        old = _blocks(tensors_in((args, kwargs)))
        # `copy.deepcopy` allocates with no operator. It gives the memory to a tensor, and then fills it.
        if name == "set_":
            self._adopted.update(_blocks([result]))
        elif name == "copy_":
            for at in self._adopted & _blocks([result]).keys():
                self._adopted.remove(at)
                del old[at]
        self.usage.allocations += [size for at, size in _blocks(tensors_in(result)).items() if at not in old]
        storages = _storages(tensors_in(result))
        self.storages += [weakref.ref(storage) for storage in storages if storage.data_ptr() not in old]
        return result


def measure(run: Callable[[], Any]) -> Usage:
    """What `run()` uses, any backward pass inside it included."""
    usage = Usage()
    with (counting := _Counting(usage)):
        usage.result = run()
    alive = [storage for reference in counting.storages if (storage := reference()) is not None]
    usage.held_bytes = sum({storage.data_ptr(): storage.nbytes() for storage in alive}.values())
    seen: set[Any] = set()
    for output in reversed(tensors_in(usage.result)):
        usage.saved += [tensor for _, _, tensor in newly_saved(output.grad_fn, seen)]
    attributes = [value for node in seen for value in getattr(node, "__dict__", {}).values()]
    usage.saved_outside_tensors = sum(map(_bytes_outside_tensors, attributes))
    usage.saved_bytes = sum(_blocks(usage.saved).values()) + usage.saved_outside_tensors
    return usage
