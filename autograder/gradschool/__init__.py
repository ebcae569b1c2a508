"""A graded notebook course on PyTorch autograd. Notebooks import `check`, `show` and `explain` from here."""

import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gradschool.tracing import explain as explain


def __getattr__(name: str) -> Any:
    # On demand, so that the command line starts without importing torch.
    if name == "explain":
        from gradschool.tracing import explain

        return explain
    raise AttributeError(f"module 'gradschool' has no attribute {name!r}")


def load_ipython_extension(shell: Any) -> None:
    def explain(line: str, cell: str) -> None:
        """Runs the cell, and names the line behind a bad backward. Option: --no-numerical."""
        from gradschool.tracing.magic import explain_cell

        explain_cell(shell, line, cell)

    shell.register_magic_function(explain, "cell")


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
