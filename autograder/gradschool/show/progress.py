"""A progress bar for a training run."""

from collections.abc import Iterable

_LENGTH = 30


def progress(losses: Iterable[float], steps: int, label: str) -> list[float]:
    """Collects `steps` losses, behind a bar that moves as each one arrives."""
    from IPython.display import display

    collected: list[float] = []
    # Plain text in an ordinary output: it is saved with the notebook, and nothing goes to stderr.
    handle = display(_bar(collected, steps, label), raw=True, display_id=True)
    for loss in losses:
        collected.append(loss)
        if handle is not None:
            handle.update(_bar(collected, steps, label), raw=True)
    return collected


def _bar(losses: list[float], steps: int, label: str) -> dict[str, str]:
    filled = _LENGTH * len(losses) // max(steps, 1)
    latest = f", loss {losses[-1]:.3f}" if losses else ""
    return {"text/plain": f"{'█' * filled:░<{_LENGTH}} {label}: step {len(losses)} of {steps}{latest}"}
