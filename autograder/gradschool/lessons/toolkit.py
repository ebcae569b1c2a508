"""The package's own files, and the other packages that lessons need, for a machine without gradschool."""

import re
from collections.abc import Iterable
from importlib import metadata

from gradschool.cells import Role
from gradschool.environment import PACKAGE
from gradschool.submission.archives import is_system_file
from gradschool.submission.master import MasterNotebook


def package_files(only: Iterable[str] | None = None) -> dict[str, bytes]:
    """`only` names files and folders at the top of the package."""
    files = {path.relative_to(PACKAGE): path for path in sorted(PACKAGE.rglob("*")) if path.is_file()}
    return {
        f"gradschool/{name.as_posix()}": path.read_bytes()
        for name, path in files.items()
        if (only is None or name.parts[0] in only) and not any(map(is_system_file, name.parts))
    }


def packages_needed(masters: Iterable[MasterNotebook], besides: Iterable[str]) -> list[str]:
    """`besides`, and the other installed packages that the lessons' set-up cells import."""
    code = "\n".join(part.handed_out for x in masters for part in x.having(Role.SETUP))
    modules = set(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE)) - {"gradschool", "IPython"}
    providers = metadata.packages_distributions()
    return list(dict.fromkeys([*besides, *sorted(providers[x][0] for x in modules if x in providers)]))
