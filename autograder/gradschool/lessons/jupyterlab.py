"""Opens JupyterLab on a folder."""

import os
import subprocess
import sys
from pathlib import Path

from gradschool.environment import put_scripts_on_path


def open_on(folder: Path, first_page: str, arguments: list[str]) -> None:
    put_scripts_on_path()
    environment = {**os.environ, "JUPYTER_PREFER_ENV_PATH": "1"}
    command = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{first_page}", *arguments]
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in arguments:
        command.append("--allow-root")
    os.chdir(folder)
    if os.name == "posix":
        os.execve(sys.executable, command, environment)
    sys.exit(subprocess.call(command, env=environment))
