"""New Python environments that hold only what a test names."""

import os
import shutil
import sys
from importlib.metadata import distribution

from packaging.requirements import Requirement

from commands import run


def _with_dependencies(requirements, found, extra=""):
    for requirement in map(Requirement, requirements):
        if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
            package = distribution(requirement.name)
            for wanted in ("", *requirement.extras):
                if (package.name, wanted) not in found:
                    found[package.name, wanted] = package
                    _with_dependencies(package.requires or [], found, wanted)
    return found.values()


def _link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def link_packages(environment, requirements, python=sys.executable):
    """Links them, and what they require, from the running environment: installing torch takes minutes."""
    if not environment.exists():
        run(python, "-m", "venv", "--without-pip", environment, cwd=environment.parent)
    (site,) = environment.glob("lib/*/site-packages")
    for package in _with_dependencies(requirements, {}):
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).exists() and (source := package.locate_file(top)).is_dir():
                shutil.copytree(source, site / top, copy_function=_link_or_copy)
            elif not (site / top).exists():
                _link_or_copy(source, site / top)
    return environment / "bin/python"
