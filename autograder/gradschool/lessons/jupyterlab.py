"""Opens JupyterLab on a folder."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path


def open_on(folder: Path, first_page: str, arguments: list[str]) -> None:
    # Its kernels and terminals must find this environment, which need not have been activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    environment = {**os.environ, "PATH": path, "JUPYTER_PREFER_ENV_PATH": "1"}
    command = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{first_page}", *arguments]
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in arguments:
        command.append("--allow-root")
    os.chdir(folder)
    if os.name == "posix":
        os.execve(sys.executable, command, environment)
    sys.exit(subprocess.call(command, env=environment))
