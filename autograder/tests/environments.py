"""New Python environments that hold only what a test names."""

import os
import shutil
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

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


def install_floors(environment):
    """The project, with this environment's torch and the oldest allowed release of all else that it names."""
    root = Path(__file__).parents[2]
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
    named = map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["cluster"]])
    floors = {x.name: next(bound.version for bound in x.specifier if bound.operator == ">=") for x in named}
    del floors["torch"]
    environment.parent.mkdir(exist_ok=True)
    python = link_packages(environment, ["torch", "pip", "pytest-xdist"])
    pins = [f"{name}=={version}" for name, version in floors.items()]
    run(python, "-m", "pip", "install", "--quiet", "--editable", root, *pins, cwd=root)


if __name__ == "__main__":
    install_floors(Path(sys.argv[1]).resolve())
