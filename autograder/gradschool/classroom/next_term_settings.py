"""Copies nbgrader_config.py to next term's class, so that no setting leads back to the old one."""

from contextlib import suppress
from pathlib import Path

from gradschool.classroom.folder import Classroom

CONFIG = "nbgrader_config.py"
STAGES = ("source", "release", "submitted", "autograded", "feedback", "solution")
_SQLITE = "sqlite:///"
_HERE = "Path(__file__).resolve().parent"
_COURSE_ID = '""  # The exchange needs a new one for each term. Put it here.'
_HEADING = """
# `gradschool init --from` added these. They replace settings above that belonged to the old class.
from pathlib import Path

"""


def copy_settings(old: Classroom, old_root: Path, root: Path) -> list[str]:
    """Returns the settings that it replaced. The file is a program, so they are judged by their values."""
    text = (old_root / CONFIG).read_bytes().rstrip() + b"\n"
    (root / CONFIG).write_bytes(text)
    new = Classroom.containing(root)
    replaced = _paths_into(old_root, new, root) | _shared_with(old, new, root)
    if replaced:
        lines = "".join(f"c.{name} = {value}\n" for name, value in replaced.items())
        (root / CONFIG).write_bytes(text + (_HEADING + lines).encode())
    return list(replaced)


def _paths_into(old_root: Path, new: Classroom, root: Path) -> dict[str, str]:
    """Such as a log file or an exchange in the old folder. Each moves to the same place in the new one."""
    found = {}
    for section, settings in new.config.items():
        for name, value in settings.items() if isinstance(settings, dict) else ():
            # Most settings are no path at all.
            with suppress(TypeError, ValueError, OSError, RuntimeError):
                path = (root / Path(value).expanduser()).resolve()
                if path.is_relative_to(old_root):
                    found[f"{section}.{name}"] = f"str({_HERE} / {path.relative_to(old_root).as_posix()!r})"
    return found


def _shared_with(old: Classroom, new: Classroom, root: Path) -> dict[str, str]:
    """Wherever the old class kept its files, this one keeps them in its own folder."""

    def is_own(path: str) -> bool:
        # A relative path would follow the folder that a command is run in.
        return Path(path).is_absolute() and Path(path).resolve().is_relative_to(root)

    given, found = new.config.CourseDirectory, {}
    if not is_own(given.root):
        found["root"] = f"str({_HERE})"
    if "db_url" in given and not (given.db_url.startswith(_SQLITE) and is_own(given.db_url[len(_SQLITE) :])):
        found["db_url"] = f'"{_SQLITE}" + str({_HERE} / "gradebook.db")'
    for stage in STAGES:
        if not is_own(str(root / given.get(f"{stage}_directory", stage))):
            found[f"{stage}_directory"] = f'"{stage}"'
    structure = given.get("directory_structure", "")
    if not is_own(str(root / structure)):
        found["directory_structure"] = '"{nbgrader_step}/{student_id}/{assignment_id}"'
    if new.directory.course_id and new.directory.course_id == old.directory.course_id:
        found["course_id"] = _COURSE_ID
    # These name last term's students.
    found |= {
        name: repr(x)
        for name, x in (("student_id", "*"), ("student_id_exclude", ""))
        if given.get(name, x) != x
    }
    return {f"CourseDirectory.{name}": value for name, value in found.items()}
