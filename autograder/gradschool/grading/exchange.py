"""Makes nbgrader's exchange hand out the toolkit with a lesson, as a handout does.

It wraps nbgrader's own class. A plugin would replace another exchange that a hub has set up.
"""

from functools import cache
from pathlib import Path

from nbgrader.exchange.default import ExchangeReleaseAssignment

from gradschool.classroom.folder import Classroom
from gradschool.classroom.student_copy import require_no_secret, toolkit_for
from gradschool.errors import UserError
from gradschool.files import write_whole
from gradschool.submission.archives import is_system_file
from gradschool.submission.master import MasterNotebook
from gradschool.text import printable

_copy_files, _do_copy = ExchangeReleaseAssignment.copy_files, ExchangeReleaseAssignment.do_copy


@cache
def wrap_exchange() -> None:
    ExchangeReleaseAssignment.copy_files = _copy_files_without_secrets
    ExchangeReleaseAssignment.do_copy = _copy_with_toolkit


def _masters_using_toolkit(release: ExchangeReleaseAssignment) -> list[MasterNotebook]:
    """Empty for a plain nbgrader assignment, which is released as it is."""
    folder = Classroom(release.coursedir).path("source", ".", release.coursedir.assignment_id)
    signs = (b"from gradschool", b"import gradschool", b"load_ext gradschool")
    notebooks = sorted(folder.glob("*.ipynb"))
    return [MasterNotebook(x) for x in notebooks if any(map(x.read_bytes().__contains__, signs))]


def _copy_files_without_secrets(release: ExchangeReleaseAssignment) -> None:
    """It looks first, since `--force` begins by deleting the earlier release."""
    folder, lesson = Path(release.src_path), release.coursedir.assignment_id
    try:
        for path in sorted(folder.rglob("*")) if _masters_using_toolkit(release) else []:
            name = path.relative_to(folder)
            if path.is_file() and not is_system_file(name.parts[0]):
                require_no_secret(lesson, name.as_posix(), path.read_bytes(), "nothing was released")
    except UserError as error:
        release.fail(printable(f"{error} Then run `nbgrader generate_assignment {lesson} --force`."))
    _copy_files(release)


def _copy_with_toolkit(release: ExchangeReleaseAssignment, source: str, destination: str) -> None:
    _do_copy(release, source, destination)
    if masters := _masters_using_toolkit(release):
        for name, content in toolkit_for(masters).items():
            if not Path(destination, name).exists():
                write_whole(Path(destination, name), content)
