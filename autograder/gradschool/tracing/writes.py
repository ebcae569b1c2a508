"""Writes that do not do what they seem to: through repeated indices, into a discarded copy, or by NumPy."""

import weakref
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from gradschool.tracing.findings import Finding, Report
from gradschool.tracing.places import Place, library_call
from gradschool.tracing.tape import Operator, Tape, Write, flattened, storage_of

# Selections that look as if they might be views.
_SELECTIONS = {"flip", "roll", "rot90", "index", "index_select", "masked_select", "gather", "take"}
# A copy on purpose, unless it is made and written to in one breath, or by `reshape`.
_COPIES = {"clone", "_to_copy"}
_OVERWRITES = {"index_put", "index_put_", "scatter", "scatter_", "index_copy", "index_copy_"}


class WriteChecks:
    def __init__(self, tape: Tape, report: Report, most_entries: int | None) -> None:
        self._tape, self._report, self._most_entries = tape, report, most_entries
        self._copies: WeakKeyDictionary[Any, tuple[str, Place]] = WeakKeyDictionary()
        self._unread: WeakKeyDictionary[Any, weakref.finalize] = WeakKeyDictionary()
        # Memory that NumPy can reach, with what it held when last seen, and where it was shared.
        self._shared: WeakKeyDictionary[Any, tuple[Tensor, Place]] = WeakKeyDictionary()

    def observe(
        self, operator: Operator, place: Place, args: Any, written: list[Tensor], result: Any
    ) -> None:
        if self._unread or self._shared:
            for tensor in flattened(args):
                is_written = any(tensor is x for x in written)
                self._look_for_numpy_write(storage_of(tensor), known_write=is_written)
                if not is_written:
                    self.was_read(tensor)
        name = operator.name
        if name in _SELECTIONS or name in _COPIES:
            if (storage := storage_of(result)) is not None:
                self._copies[storage] = name, place
        elif name == "_unsafe_view" and (storage := storage_of(result)) in self._copies:
            self._copies[storage] = "reshape", place
        if self._copies:
            for tensor in written:
                self._watch_for_discard(storage_of(tensor), place)
        if name in _OVERWRITES and self._most_entries is not None:
            self._look_for_repeats(name, place, args, self._most_entries)

    def was_read(self, tensor: Any) -> None:
        storage = storage_of(tensor)
        if storage is not None and (alarm := self._unread.pop(storage, None)):
            alarm.detach()
        if storage is not None:
            self._copies.pop(storage, None)

    def _watch_for_discard(self, storage: Any, place: Place) -> None:
        if storage is None or storage in self._unread or not (copy := self._copies.get(storage)):
            return
        name, made = copy
        if (name in _COPIES and made != place) or library_call():
            return
        message = (
            f"`{name.strip('_')}` made a copy, and this wrote into the copy, which nothing read afterwards.\n"
            "Assign with a single index, `x[index] = value`, or keep the result and use it."
        )
        finding = Finding("write_to_copy", message, place, (made.where("Copied"),))
        self._unread[storage] = weakref.finalize(storage, self._report.add, finding)

    def finish(self) -> None:
        """A copy that outlives the trace may yet be read."""
        for alarm in list(self._unread.values()):
            alarm.detach()

    def _look_for_repeats(self, name: str, place: Place, args: Any, most: int) -> None:
        target, values = args[0], args[2 if name.startswith("index_put") else 3]
        accumulates = name.startswith("index_put") and len(args) > 3 and args[3]
        if accumulates or not getattr(values, "requires_grad", False) or library_call() or target.is_meta:
            return
        if target.numel() > most:
            return self._report.skip(f"looking for repeated indices at {place}, in over {most:,} entries.")
        positions = torch.arange(target.numel(), device=target.device).view(target.shape)
        if name.startswith("index_put"):
            hit = torch.ops.aten.index(positions, args[1])
        else:
            hit = (positions.gather if name.startswith("scatter") else positions.index_select)(
                args[1], args[2]
            )
        if hit.unique().numel() < hit.numel():
            message = (
                "An index is repeated, so only one of its values is kept, but they all get gradient.\n"
                "To add them up, use `index_add`, `scatter_add` or `index_put(..., accumulate=True)`."
            )
            self._report.add(Finding("repeated_indices", message, place))

    def shared_with_numpy(self, tensor: Tensor, place: Place) -> None:
        storage = storage_of(tensor)
        self.was_read(tensor)
        if self._most_entries is None or storage is None or storage in self._shared:
            return
        if tensor.numel() > self._most_entries:
            return self._report.skip(
                f"watching the NumPy array from {place}, of over {self._most_entries:,} entries."
            )
        self._shared[storage] = _bytes_of(storage).clone(), place

    def look_for_numpy_writes(self) -> None:
        for storage in list(self._shared):
            self._look_for_numpy_write(storage, known_write=False)

    def _look_for_numpy_write(self, storage: Any, *, known_write: bool) -> None:
        if storage is None or not (seen := self._shared.get(storage)):
            return
        before, place = seen
        if not torch.equal(now := _bytes_of(storage), before):
            self._shared[storage] = now.clone(), place
            if not known_write:
                write = Write(place, self._tape.time, -1, "NumPy", "an array that shares its memory", "")
                self._tape.note_write(now, write)


def _bytes_of(storage: Any) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)
