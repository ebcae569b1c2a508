"""Shows the errors and warnings that a demonstration provokes on purpose."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from gradschool.torch_internals import error_behind

# An error from a custom operator names one of torch's own files, by its whole path.
_MODULE_PATH = re.compile(r" \(with implementation in .*?\)(?=:)")


@contextmanager
def error(expected: type[Exception] = RuntimeError) -> Iterator[None]:
    """Prints the error that the block raises, and lets the notebook go on."""
    try:
        yield
    except expected as raised:
        print(f"{type(raised).__name__}: {_MODULE_PATH.sub('', str(raised))}")
    else:
        raise RuntimeError(f"This block was expected to raise {expected.__name__}, and did not.")


@contextmanager
def compiler_error() -> Iterator[None]:
    """As `error`, but prints only the first line of the error that `torch.compile` ran into."""
    try:
        with without_reports():
            yield
    except Exception as raised:
        cause = error_behind(raised)
        print(f"{type(cause).__name__}: {cause}".partition("\n")[0])
    else:
        raise RuntimeError("This block was expected to raise an error, and did not.")


@contextmanager
def without_reports() -> Iterator[None]:
    """The compiler logs a traceback and warns, and then raises the same error."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


@contextmanager
def warned(*, whole: bool = False, last: int = 0) -> Iterator[None]:
    """Prints the first sentence of each warning from the block, whatever the warning filters say.

    With `whole`, it prints all that Python would. With `last`, it prints the first line and that many
    entries from the end of the traceback that anomaly mode puts in its warning.
    """

    def text_of(warning: warnings.WarningMessage) -> str:
        if whole:
            return warnings.formatwarning(warning.message, warning.category, warning.filename, warning.lineno)
        text = str(warning.message)
        return f"{warning.category.__name__}: {_last_entries(text, last) if last else _first_sentence(text)}"

    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield
        finally:
            # Anomaly mode warns, and then raises.
            for text in dict.fromkeys(map(text_of, caught)):
                print(text)


def _last_entries(text: str, count: int) -> str:
    start = '\n  File "'
    heading, *entries = text.partition(" (Triggered internally")[0].split(start)
    gap = "\n  [earlier entries are not shown]" if len(entries) > count else ""
    return start.join([heading + gap, *entries[-count:]])


def _first_sentence(text: str) -> str:
    return text.partition("\n")[0].partition(". ")[0].rstrip(".") + "."
