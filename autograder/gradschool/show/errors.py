"""Shows the errors and warnings that a demonstration provokes on purpose."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def error(expected: type[Exception] = RuntimeError) -> Iterator[None]:
    """Prints the error that the block raises, and lets the notebook go on."""
    try:
        yield
    except expected as raised:
        print(f"{type(raised).__name__}: {raised}")
    else:
        raise RuntimeError(f"This block was expected to raise {expected.__name__}, and did not.")


@contextmanager
def warned() -> Iterator[None]:
    """Prints the first sentence of each warning from the block, whatever the warning filters say."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for line in dict.fromkeys(f"{w.category.__name__}: {_first_sentence(str(w.message))}" for w in caught):
        print(line)


def _first_sentence(text: str) -> str:
    return text.partition("\n")[0].partition(". ")[0].rstrip(".") + "."
