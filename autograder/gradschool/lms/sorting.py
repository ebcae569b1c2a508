"""Sorts a download's files into a parcel for each person."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

from gradschool.grading import limits
from gradschool.grading.submissions import EXCHANGE_FILES
from gradschool.lms import canvas, moodle, plain
from gradschool.lms.downloads import Item, Refused, Unpacker
from gradschool.lms.formats import Claim
from gradschool.lms.people import Person

CANVAS, MOODLE, PLAIN = "Canvas", "Moodle", "plain"
_DEEPEST_ZIP = 3
_TIME_TO_ZIP = timedelta(minutes=5)
_LONGEST_NAME_BYTES = 200


@dataclass
class Parcel:
    person: Person
    # By path within submitted/STUDENT/LESSON.
    files: dict[str, Path] = field(default_factory=dict)
    # Earlier uploads that came in the same download.
    earlier: dict[str, Path] = field(default_factory=dict)
    late: bool = False
    upload: int = 0
    stamp: datetime | None = None
    problems: list[str] = field(default_factory=list)


@dataclass
class Sorter:
    unpacker: Unpacker
    lesson: str
    lessons: Collection[str]
    canvas_ids: Collection[str]
    system: str = PLAIN
    unplaced: list[str] = field(default_factory=list)

    def parcels(self, download: Path) -> list[Parcel]:
        items = self._without_outer_zips(self.unpacker.items_in(download))
        owned: dict[object, list[tuple[Claim, Item]]] = defaultdict(list)
        for item, claim in zip(items, self._claims(items, download.stem), strict=True):
            if claim is None:
                self.unplaced.append(f"{item.name}: its name does not say whose it is.")
            else:
                owned[claim.person.accounts or claim.person.name.casefold()].append((claim, item))
        parcels = [self._parcel(pairs) for pairs in owned.values()]
        if self.system != MOODLE or _are_times_of_zipping([x.stamp for x in parcels if x.stamp]):
            parcels = [replace(parcel, stamp=None) for parcel in parcels]
        return parcels

    def _from_an_lms(self, parts: tuple[str, ...]) -> bool:
        return bool(moodle.claim(parts, self.lesson) or canvas.claim(parts, self.canvas_ids))

    def _is_a_download(self, item: Item, alone: bool) -> bool:
        if item.is_zip and not self._from_an_lms(item.parts):
            with suppress(Exception), zipfile.ZipFile(item.path) as archive:
                paths = [tuple(name.split("/")) for name in archive.namelist()]
                owners = {x.person for path in paths if (x := plain.claim(path, self.lesson, self.lessons))}
                ones_own = any(path == (f"{self.lesson}.ipynb",) for path in paths)
                return any(map(self._from_an_lms, paths)) or (alone and len(owners) > 1 and not ones_own)
        return False

    def _without_outer_zips(self, items: list[Item]) -> list[Item]:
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

    def _claims(self, items: list[Item], download: str) -> list[Claim | None]:
        paths = [item.parts for item in items]
        if any(claims := [moodle.claim(parts, self.lesson) for parts in paths]):
            self.system = MOODLE
            return claims
        claims = [canvas.claim(parts, self.canvas_ids) for parts in paths]
        # Canvas's files lie side by side. One such name in a student's own folder means nothing.
        folders = [parts[:-1] for parts, claim in zip(paths, claims, strict=True) if claim]
        together = len(set(folders)) < len(folders) or len({parts[:-1] for parts in paths}) == 1
        if folders and together and 2 * len(folders) >= len(paths):
            self.system = CANVAS
            return claims
        depth = plain.wrapper_depth(paths, self.lesson, self.lessons, download)
        return [plain.claim(parts[depth:], self.lesson, self.lessons) for parts in paths]

    def _parcel(self, pairs: list[tuple[Claim, Item]]) -> Parcel:
        pairs.sort(key=lambda pair: -pair[0].upload)
        newest = pairs[0][0]
        stamp = max((item.stamp for _, item in pairs if item.stamp), default=None)
        parcel = Parcel(newest.person, late=newest.late, upload=newest.upload, stamp=stamp)
        uploaded: set[str] = set()
        for claim, item in pairs:
            if not claim.parts:
                continue
            own = replace(item, parts=claim.parts)
            if claim.upload and canvas.without_attempt(own.name) in uploaded:
                _put(parcel.earlier, own)
                continue
            uploaded.add(canvas.without_attempt(own.name))
            for file in self._opened(own, parcel.problems):
                # A student must not be able to hand in a time of their own choosing.
                if file.name not in EXCHANGE_FILES or (self.system == PLAIN and file is own):
                    _put(parcel.files, file)
        if not parcel.files:
            parcel.problems.append("They handed in no file: only text, a link or an empty archive.")
        parcel.files = self._only_this_lessons(parcel.files)
        return parcel

    def _opened(self, item: Item, problems: list[str], depth: int = 0) -> list[Item]:
        """A zip's files, without the folders that hold them all; or else the item itself."""
        if not item.is_zip or depth == _DEEPEST_ZIP:
            return [item]
        try:
            inner = self.unpacker.unzip(item.path, limits.FILE_BYTES, limits.FILES)
        except Refused as error:
            problems.append(f"{item.name} was left packed: {error}.")
            return [item]
        while inner and len({x.parts[0] for x in inner}) == 1 and all(len(x.parts) > 1 for x in inner):
            inner = [replace(x, parts=x.parts[1:]) for x in inner]
        return [file for x in inner for file in self._opened(x, problems, depth + 1)]

    def _only_this_lessons(self, files: dict[str, Path]) -> dict[str, Path]:
        """Leaves out the rest of the handout, and gives a lone notebook the name that nbgrader expects."""
        others = {f"{name}.ipynb" for name in self.lessons if name != self.lesson}
        toolkits = tuple(x.removesuffix("verdict.py") for x in files if x.endswith("gradschool/verdict.py"))
        files = {name: path for name, path in files.items() if not name.startswith(toolkits)}
        own = [name for name in files if name.endswith(".ipynb") and name.rpartition("/")[2] not in others]
        if own:
            files = {name: path for name, path in files.items() if name.rpartition("/")[2] not in others}
        if len(own) == 1:
            files[f"{self.lesson}.ipynb"] = files.pop(own[0])
        return files


def _put(files: dict[str, Path], item: Item) -> None:
    """Under a name that any file system takes, and that no other file or folder there has."""
    safe = [re.sub(r'[\x00-\x1f<>:"|?*\\]', "_", part).rstrip(". ") or "_" for part in item.parts[-4:]]
    name = "/".join(x.encode()[-_LONGEST_NAME_BYTES:].decode(errors="ignore") for x in safe)
    taken = [f"{x.casefold()}/" for x in files]
    while any(x.startswith(own) or own.startswith(x) for x in taken for own in [f"{name.casefold()}/"]):
        name = f"{len(files)}-{name}"
    files[name] = item.path


def _are_times_of_zipping(stamps: list[datetime]) -> bool:
    """Moodle stamps each file with the time of the download, unless it is set up to keep the upload's."""
    middle = sorted(stamps)[len(stamps) // 2] if stamps else datetime.min
    return 2 * sum(abs(stamp - middle) < _TIME_TO_ZIP for stamp in stamps) > len(stamps)
