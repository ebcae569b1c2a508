"""The errors that torch raises at a write itself, or when a view is next used."""

from gradschool.tracing.findings import Finding
from gradschool.tracing.places import NOWHERE, raised_at
from gradschool.tracing.tape import Tape

_REFUSED_WRITES = {
    "leaf Variable that requires grad": (
        "leaf_modified",
        "This writes into a leaf that requires grad, or a view of one, while autograd is recording.\n"
        "For an update, put it under `torch.no_grad()`. In a forward pass, write to a clone.",
    ),
    "created inside a custom Function": (
        "view_modified",
        "A custom Function returned a view, or its own input, and writing to it would bypass backward.\n"
        "Write out of place, or have `forward` return a clone.",
    ),
    "returns multiple views": (
        "view_modified",
        "Views from `unbind`, `split`, `chunk` or `for` share a node that a write cannot replace.\n"
        "Compute out of place and `stack` the results, or index the tensor instead.",
    ),
    "was created in no_grad mode": (
        "view_modified",
        "This view was made under `no_grad` and is written to outside it.\nDo both inside, or both outside.",
    ),
}


def refused_write(tape: Tape, error: Exception) -> Finding | None:
    text, place = str(error), raised_at(error)
    for fragment, (kind, message) in _REFUSED_WRITES.items():
        if fragment in text and place != NOWHERE:
            if tape.last_write and "has been modified inplace" in text:
                return Finding(kind, message, tape.last_write.place, (place.where("The view was then used"),))
            return Finding(kind, message, place)
    return None
