"""What a handout and a Gradescope autograder share: a repeatable zip."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from gradschool.errors import UserError
from gradschool.files import write_whole


def _is_same_kind(path: Path, files: Mapping[str, bytes | str]) -> bool:
    """Every member of a zip of ours has the same made-up date. One that a person packed has real ones."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        undated = all(x.date_time == zipfile.ZipInfo().date_time for x in archive.infolist())
        return undated and any(name in files for name in archive.namelist())
    return not path.stat().st_size


def write_zip(path: Path, files: Mapping[str, bytes | str], executable: Iterable[str] = ()) -> None:
    if path.suffix.lower() != ".zip":
        raise UserError(f"{path} is no name for a zip. End it in .zip.")
    if path.exists() and not _is_same_kind(path, files):
        raise UserError(f"{path} was not made by this command, so it was left alone. Name another file.")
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
