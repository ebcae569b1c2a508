"""What a handout and a Gradescope autograder share: the package's files, and a repeatable zip."""

import io
import re
import zipfile
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

import gradschool
from gradschool.cells import Role
from gradschool.errors import UserError
from gradschool.grading.blueprint import Blueprint
from gradschool.grading.records import write_whole

_PACKAGE = Path(gradschool.__file__).parent


def package_files(without: Iterable[str]) -> dict[str, bytes]:
    files = {path.relative_to(_PACKAGE): path for path in sorted(_PACKAGE.rglob("*")) if path.is_file()}
    left_out = {"__pycache__", *without}
    return {
        f"gradschool/{name.as_posix()}": path.read_bytes()
        for name, path in files.items()
        if not left_out & set(name.parts) and not name.name.startswith(".")
    }


def packages_needed(blueprints: Iterable[Blueprint], besides: Iterable[str]) -> list[str]:
    """`besides`, and the other installed packages that the lessons' set-up cells import."""
    code = "\n".join(part.handed_out for x in blueprints for part in x.having(Role.SETUP))
    modules = set(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE)) - {"gradschool", "IPython"}
    providers = metadata.packages_distributions()
    return list(dict.fromkeys([*besides, *sorted(providers[x][0] for x in modules if x in providers)]))


def write_zip(path: Path, files: Mapping[str, bytes | str], executable: Iterable[str] = ()) -> None:
    if path.suffix.lower() != ".zip":
        raise UserError(f"{path} is no name for a zip. End it in .zip.")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            # Marked as made on Unix wherever it is made, or the mode would be ignored.
            member.create_system, member.external_attr = (
                3,
                (0o100755 if name in executable else 0o100644) << 16,
            )
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    write_whole(path, buffer.getvalue())
