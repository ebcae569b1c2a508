"""Runs code cells in a fresh kernel of this Python."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode, v4

from gradschool.grading.config import SECONDS_PER_CELL

# IPython's own exit() ends the kernel a moment later, during some innocent cell.
_PRELUDE = "from sys import exit, exit as quit"


class _OwnPython(AsyncKernelManager):
    """Ignores installed kernel specs: the user's "python3" may be another environment's."""

    def __init__(self, **options: object) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)


def run_cells(
    sources: Sequence[str], folder: Path, device: str, timeout: int = SECONDS_PER_CELL
) -> list[list[NotebookNode]]:
    """Each cell's outputs. One that hangs or kills the kernel gets an error, and the rest run without it."""
    fatal: dict[int, NotebookNode] = {}
    while True:
        program = [_PRELUDE, *("" if i in fatal else source for i, source in enumerate(sources))]
        notebook = v4.new_notebook(cells=[v4.new_code_cell(source) for source in program])
        started: list[int] = []
        client = NotebookClient(
            notebook,
            kernel_name="python3",
            kernel_manager_class=_OwnPython,
            timeout=timeout,
            allow_errors=True,
            shutdown_kernel="immediate",
            store_widget_state=False,
            on_cell_execute=lambda cell_index, started=started, **_: started.append(cell_index),
        )
        client.log.disabled = True
        try:
            client.execute(
                cwd=folder, env={**os.environ, "GRADSCHOOL_DEVICE": device}, stderr=subprocess.DEVNULL
            )
        except (CellTimeoutError, DeadKernelError) as error:
            cause = (
                "it crashed Python" if isinstance(error, DeadKernelError) else f"it ran for over {timeout} s"
            )
            fatal[started[-1] - 1] = v4.new_output("error", ename="Stopped", evalue=cause, traceback=[])
        else:
            return [[fatal[i]] if i in fatal else cell.outputs for i, cell in enumerate(notebook.cells[1:])]
