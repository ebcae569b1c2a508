"""What `explain` found."""

from dataclasses import dataclass, field

from gradschool.show.pictures import Picture
from gradschool.tracing.places import Place

_MOST_FINDINGS = 50


@dataclass(frozen=True)
class Finding:
    kind: str
    # What went wrong, and then the smallest fix.
    message: str
    # The line to change.
    at: Place
    related: tuple[Place, ...] = ()

    def __str__(self) -> str:
        places = [f"{place.what} at {place}" for place in self.related]
        return "\n".join([f"The line to change is {self.at}", *places, self.message])


@dataclass
class Report:
    # The cause of an error first, then the silent faults in the order they happened.
    findings: list[Finding] = field(default_factory=list)
    # The checks that were left out, and why.
    skipped: list[str] = field(default_factory=list)
    # The graph of a backward pass that raised, with the places marked.
    picture: Picture | None = None

    def add(self, finding: Finding, *, raised: bool = False) -> None:
        """A fault in a loop is reported once."""
        others = [x for x in self.findings if (x.kind, x.at) != (finding.kind, finding.at)]
        if raised:
            self.findings[:] = [finding, *others][:_MOST_FINDINGS]
        elif len(others) == len(self.findings) < _MOST_FINDINGS:
            self.findings.append(finding)

    def skip(self, note: str) -> None:
        if note not in self.skipped and len(self.skipped) < _MOST_FINDINGS:
            self.skipped.append(note)

    def __str__(self) -> str:
        findings = [str(finding) for finding in self.findings] or ["Nothing wrong was found."]
        return "\n\n".join([*findings, *(f"Skipped: {note}" for note in self.skipped)])
