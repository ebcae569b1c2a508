"""Judges an answer, and says what is wrong with it. `course/authoring.md` is the manual."""

from gradschool.check.runner import CheckFailed, begin, exercise
from gradschool.check.standings import standing
from gradschool.check.tester import Tester
from gradschool.check.usage import measure

__all__ = ["CheckFailed", "Tester", "begin", "exercise", "measure", "standing"]
