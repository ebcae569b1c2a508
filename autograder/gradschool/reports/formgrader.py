"""Makes `nbgrader generate_feedback`, and formgrader's button for it, write the same pages as we do."""

from dataclasses import replace
from functools import cached_property
from typing import Any

from nbconvert.exporters import HTMLExporter

from gradschool.classroom.folder import Classroom
from gradschool.classroom.student_status import StudentStatus, student_statuses
from gradschool.reports.feedback import feedback_for
from gradschool.reports.feedback_pages import as_page, write_page


class FeedbackExporter(HTMLExporter):
    """nbgrader makes one for each run. An assignment that is no lesson of ours gets nbgrader's own page."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._statuses: dict[str, list[StudentStatus]] = {}

    @cached_property
    def _classroom(self) -> Classroom:
        return Classroom(self.parent.coursedir)  # type: ignore[union-attr]

    def from_filename(self, filename: str, resources: Any = None, **options: Any) -> Any:
        classroom = self._classroom
        lesson, folder = resources["nbgrader"]["assignment"], resources["nbgrader"]["student"]
        notebooks = [x.stem for x in classroom.path("source", ".", lesson).glob("*.ipynb")]
        if notebooks != [lesson] or lesson not in classroom.masters:
            return super().from_filename(filename, resources, **options)
        if lesson not in self._statuses:
            self._statuses[lesson] = student_statuses(classroom, lesson)
        timezone = classroom.state().timezone
        # nbgrader knows only the folder that was graded, and not who shares it.
        sharing = [x for x in self._statuses[lesson] if folder in (x.folder, x.student)]
        own = next((x for x in sharing if x.student == folder), None)
        if own is None:
            own = (
                replace(sharing[0], student=folder, partners=[])
                if sharing
                else StudentStatus(folder, lesson, folder, 0)
            )
            sharing.append(own)
        for status in sharing:
            write_page(classroom, status, feedback_for(classroom, status, timezone))
        return as_page(feedback_for(classroom, own, timezone)), {**resources, "output_extension": ".html"}
