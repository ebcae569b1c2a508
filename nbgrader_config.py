"""Lets nbgrader's own commands work in this checkout. For a real class, use `gradschool init`."""

from pathlib import Path

from gradschool.grading.config import configure

c = get_config()
configure(c, Path(__file__).resolve().parent)
