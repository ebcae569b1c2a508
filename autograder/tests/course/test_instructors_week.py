"""The instructors' manual, word for word."""

import csv
import re
import shlex
import zipfile

import pytest

from commands import say
from lesson_runner import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("warm_workers")]


def give_marks(path, mark):
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"mark": mark} for row in rows)


def test_the_week_goes_as_it_is_told(tmp_path):
    manual, folder, printed = (ROOT / "course/instructors.md").read_text(encoding="utf-8"), tmp_path, ""
    for line in "".join(re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)).splitlines():
        command, *arguments = shlex.split(line)
        if "--import" in arguments:
            give_marks(folder / "marks-ta1.csv", 1)
            give_marks(folder / "marks-ta2.csv", 3)
        if command == "cd":
            folder /= arguments[0]
        else:
            printed += say(folder, *arguments)
    assert re.search(r"```text\n(.*?)```", manual, re.DOTALL)[1] in printed
    rows = (tmp_path / "autumn/upload.csv").read_text(encoding="utf-8").splitlines()
    assert [row.rpartition(",")[2] for row in rows[2:]] == ["24", "23", "", "27", "27", "25", ""]
    with zipfile.ZipFile(tmp_path / "autumn/feedback.zip") as archive:
        assert sorted(name.split("_")[1] for name in archive.namelist()) == [
            "101",
            "102",
            "104",
            "106",
            "107",
        ]
    assert "like the public solutions: 4" in (tmp_path / "autumn/reports/01_graph.html").read_text("utf-8")
    assert say(tmp_path / "spring", "export").count("\n") == 1
