"""Reads what a graph has saved for backward."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor


def saved_by(node: Any) -> dict[str, Tensor | str]:
    """What a `grad_fn` keeps for its backward, by name. A string says why a tensor is unavailable."""
    saved: dict[str, Tensor | str] = {}
    for raw in (name for name in dir(node) if name.startswith("_raw_saved_")):
        name = raw.removeprefix("_raw_saved_")
        try:
            value = getattr(node, "saved_tensors" if name == "tensors" else f"_saved_{name}")
        except AttributeError:
            value = getattr(node, f"_saved_{name}")
        except RuntimeError as error:
            saved[name] = "changed since" if "inplace" in str(error) else "freed"
            continue
        if isinstance(value, Tensor):
            saved[name] = value
        elif value is not None:
            saved |= {f"{name}[{i}]": item for i, item in enumerate(value) if item is not None}
    return saved


def newly_saved(node: Any, seen: set[Any]) -> Iterator[tuple[Any, str, Tensor]]:
    """Each node from `node` back that is not in `seen`, with the name and value of a tensor that it keeps."""
    waiting = [node]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            yield from ((node, slot, x) for slot, x in saved_by(node).items() if isinstance(x, Tensor))
            waiting += [source for source, _ in node.next_functions]


def same_memory(a: Tensor, b: Tensor) -> bool:
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()
