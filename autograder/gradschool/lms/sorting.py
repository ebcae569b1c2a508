"""Sorts a download's files into an upload for each person."""

import filecmp
import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from gradschool import limits
from gradschool.lms import canvas, moodle, plain
from gradschool.lms.downloads import DownloadedFile, Unpacker
from gradschool.lms.formats import FileOwner
from gradschool.lms.people import Person
from gradschool.submission.archives import zip_members
from gradschool.submission.reading import Unreadable
from gradschool.submission.student_files import EXCHANGE_FILES
from gradschool.submission.working_folder import toolkit_folders

CANVAS, MOODLE, PLAIN = "Canvas", "Moodle", "plain"
_DEEPEST_ZIP = 3
_TIME_TO_ZIP = timedelta(seconds=10)
_LONGEST_NAME_BYTES = 200


@dataclass
class StudentUpload:
    person: Person
    # By path within submitted/STUDENT/LESSON.
    files: dict[str, Path] = field(default_factory=dict)
    # Earlier uploads that came in the same download.
    earlier: dict[str, Path] = field(default_factory=dict)
    late: bool = False
    upload_id: int = 0
    stamp: datetime | None = None
    problems: list[str] = field(default_factory=list)
    # Of its folder, in a download from Moodle.
    moodle_name: str = ""
    # There is text or a link too, which is not collected.
    typed: bool = False
    # The id and the name of the Canvas upload that is likeliest to hold the notebook.
    attachment: tuple[int, str] = (0, "")


@dataclass
class UploadSorter:
    unpacker: Unpacker
    lesson: str
    lessons: Collection[str]
    canvas_ids: Collection[str]
    system: str = PLAIN
    unplaced: list[str] = field(default_factory=list)

    def uploads(self, download: Path) -> list[StudentUpload]:
        items = self._without_outer_zips(self.unpacker.items_in(download))
        owned: dict[object, list[tuple[FileOwner, DownloadedFile]]] = defaultdict(list)
        for claim, item in self._claimed(items, download.stem):
            owned[claim.person.accounts[:1] or claim.person.name].append((claim, item))
        uploads = [self._upload(pairs) for pairs in owned.values()]
        if self.system != MOODLE or _are_times_of_zipping([x.stamp for x in uploads if x.stamp]):
            uploads = [replace(upload, stamp=None) for upload in uploads]
        return uploads

    def _from_an_lms(self, parts: tuple[str, ...]) -> bool:
        return bool(moodle.claim(parts, self.lesson) or canvas.claim(parts, self.canvas_ids))

    def _is_a_download(self, item: DownloadedFile, alone: bool) -> bool:
        if item.is_zip and not self._from_an_lms(item.parts):
            with suppress(Exception), zipfile.ZipFile(item.path) as archive:
                paths = [member.parts for member in zip_members(archive)]
                is_plain = alone and plain.is_download(paths, self.lesson, self.lessons)
                return is_plain or self._system_of(paths) != PLAIN
        return False

    def _without_outer_zips(self, items: list[DownloadedFile]) -> list[DownloadedFile]:
        """A download may itself have been zipped, or put in a folder with others."""
        return [
            inner
            for item in items
            for inner in (
                self.unpacker.items_in(item.path, item.name)
                if self._is_a_download(item, len(items) == 1)
                else [item]
            )
        ]

    def _system_of(self, paths: list[tuple[str, ...]]) -> str:
        if any(moodle.claim(parts, self.lesson) for parts in paths):
            return MOODLE
        return CANVAS if canvas.is_download(paths, self.canvas_ids) else PLAIN

    def _claimed(
        self, items: list[DownloadedFile], download: str
    ) -> Iterator[tuple[FileOwner, DownloadedFile]]:
        paths = [item.parts for item in items]
        self.system = self._system_of(paths)
        depth = plain.wrapper_depth(paths, self.lesson, self.lessons, download) if self.system == PLAIN else 0
        for item in items:
            if self.system == MOODLE:
                claim = moodle.claim(item.parts, self.lesson)
            elif self.system == CANVAS:
                claim = canvas.claim(item.parts, self.canvas_ids)
            elif other := plain.other_lesson(item.parts[depth:], self.lesson, self.lessons):
                self.unplaced.append(f"{item.name}: it is named for {other}.")
                continue
            else:
                claim = plain.claim(item.parts[depth:], self.lesson, self.lessons)
            if claim:
                yield claim, item
            else:
                self.unplaced.append(f"{item.name}: its name does not say whose it is.")

    def _upload(self, pairs: list[tuple[FileOwner, DownloadedFile]]) -> StudentUpload:
        pairs.sort(key=lambda pair: -pair[0].upload_id)
        newest = pairs[0][0]
        stamp = max((item.stamp for _, item in pairs if item.stamp), default=None)
        upload = StudentUpload(newest.person, late=newest.late, upload_id=newest.upload_id, stamp=stamp)
        upload.moodle_name = newest.person.name if self.system == MOODLE else ""
        upload.typed = any(not claim.parts and item.path.stat().st_size for claim, item in pairs)
        attachments = [(claim.upload_id, claim.parts[0]) for claim, _ in pairs if claim.upload_id]
        upload.attachment = max(attachments, key=lambda x: _rank(x[1]), default=(0, ""))
        uploaded: dict[str, DownloadedFile] = {}
        for claim, item in pairs:
            if not claim.parts:
                continue
            own = replace(item, parts=claim.parts)
            name = canvas.without_attempt(own.name) if claim.upload_id else own.name
            # A folder may hold a download both zipped and unzipped.
            if name in uploaded and filecmp.cmp(own.path, uploaded[name].path, shallow=False):
                continue
            if name in uploaded and claim.upload_id:
                _put(upload.earlier, own)
                upload.problems.append(f"{own.name} is in superseded/: {uploaded[name].name} came later.")
                continue
            uploaded[name] = own
            for file in self._opened(own, upload.problems):
                # A student must not be able to hand in a time of their own choosing.
                if file.name.lower() not in EXCHANGE_FILES or (self.system == PLAIN and file is own):
                    _put(upload.files, file)
        if not upload.files:
            upload.problems.append("They handed in no file: only text, a link or an empty archive.")
        upload.files = self._only_this_lessons(upload.files)
        return upload

    def _opened(self, item: DownloadedFile, problems: list[str], depth: int = 0) -> list[DownloadedFile]:
        """A zip's files, without the folders that hold them all; or else the item itself."""
        if not item.is_zip or depth == _DEEPEST_ZIP:
            return [item]
        try:
            inner = self.unpacker.unzip(item.path, limits.FILE_BYTES, limits.FILES)
        except Unreadable as error:
            problems.append(f"{item.name} was left packed: {error}.")
            return [item]
        while inner and len({x.parts[0] for x in inner}) == 1 and all(len(x.parts) > 1 for x in inner):
            inner = [replace(x, parts=x.parts[1:]) for x in inner]
        return [file for x in inner for file in self._opened(x, problems, depth + 1)]

    def _only_this_lessons(self, files: dict[str, Path]) -> dict[str, Path]:
        """Leaves out the rest of the handout, and gives a lone notebook the name that nbgrader expects."""
        others = {f"{name}.ipynb" for name in self.lessons if name != self.lesson}
        toolkits = toolkit_folders(files)
        files = {
            name: path
            for name, path in files.items()
            if name.endswith(".ipynb") or not name.startswith(toolkits)
        }
        own = [name for name in files if name.endswith(".ipynb") and name.rpartition("/")[2] not in others]
        if own:
            files = {name: path for name, path in files.items() if name.rpartition("/")[2] not in others}
        if len(own) == 1:
            # It stays with the files that lie beside it, which it may use.
            folder = own[0][: own[0].rfind("/") + 1]
            has_company = any(name.startswith(folder) and name != own[0] for name in files)
            files[f"{folder * has_company}{self.lesson}.ipynb"] = files.pop(own[0])
        return files


def _rank(name: str) -> list[bool]:
    return [name.lower().endswith(x) for x in (".ipynb", ".zip", ".html", ".py")]


def _put(files: dict[str, Path], item: DownloadedFile) -> None:
    """Under a name that any file system takes, and that no other file or folder there has."""
    safe = [re.sub(r'[\x00-\x1f<>:"|?*\\]', "_", part).rstrip(". ") or "_" for part in item.parts[-4:]]
    name = "/".join(x.encode()[-_LONGEST_NAME_BYTES:].decode(errors="ignore") for x in safe)
    taken = [f"{x.casefold()}/" for x in files]
    while any(x.startswith(own) or own.startswith(x) for x in taken for own in [f"{name.casefold()}/"]):
        name = f"{len(files)}-{name}"
    files[name] = item.path


def _are_times_of_zipping(stamps: list[datetime]) -> bool:
    """Moodle stamps each file with the time of the download, unless it is set up to keep the upload's."""
    # Counted by neighbours, since a folder may hold downloads from several days.
    close = [b - a < _TIME_TO_ZIP for a, b in pairwise(sorted(stamps))]
    return not close or 2 * sum(map(any, pairwise([False, *close, False]))) > len(stamps)
