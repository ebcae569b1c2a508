"""Judges an answer, and says what is wrong with it. `course/authoring.md` is the manual."""

from gradschool.check.devices import chosen_device
from gradschool.check.runner import CheckFailed, begin, exercise
from gradschool.check.standings import standing
from gradschool.check.tester import Tester
from gradschool.check.usage import measure
from gradschool.check.waiting import once_passed

__all__ = [
    "CheckFailed",
    "Tester",
    "begin",
    "chosen_device",
    "exercise",
    "measure",
    "once_passed",
    "standing",
]
