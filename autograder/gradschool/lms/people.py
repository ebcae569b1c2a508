"""Decides which of the class's students a name in a download or a sheet is."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gradschool.grading.ledger import Ledger

_LONGEST_BYTES = 100


class Account(NamedTuple):
    issuer: str
    id: str


@dataclass(frozen=True)
class Person:
    # Their folder is named after this, if they are new to the class.
    name: str
    accounts: tuple[Account, ...] = ()
    # Other names that their folder may have been given by hand, such as a login.
    aliases: tuple[str, ...] = ()


def folder_name(name: str) -> str:
    """Keeps letters of any script, and nothing that a file system or nbgrader's patterns would act on."""
    safe = (x if x in "-.@" or unicodedata.category(x)[0] in "LMN" else " " for x in name)
    joined = unicodedata.normalize("NFC", "_".join("".join(safe).split()))
    return joined.encode()[:_LONGEST_BYTES].decode(errors="ignore").strip(".-_") or "unnamed"


def _key(name: str) -> str:
    return folder_name(name).casefold()


class People:
    def __init__(self, ledger: Ledger, students: Iterable[str]) -> None:
        self._accounts = ledger.accounts
        linked = [student for issued in self._accounts.values() for student in issued.values()]
        self._students = {_key(student): student for student in [*linked, *students]}

    def find(self, people: Sequence[Person]) -> list[str | None]:
        """By account, or else by a name that only one of `people` has."""
        bearers = Counter(
            key for x in people for key in {_key(name) for name in (x.name, *x.aliases) if name}
        )
        by_account = [self._by_account(person) for person in people]

        def by_name(person: Person) -> str | None:
            keys = [_key(name) for name in (*person.aliases, person.name) if name]
            named = [self._students[key] for key in keys if bearers[key] == 1 and key in self._students]
            return next((x for x in named if x not in by_account and self._may_be(person, x)), None)

        return [student or by_name(person) for person, student in zip(people, by_account, strict=True)]

    def admit(self, people: Sequence[Person]) -> list[str]:
        """Like `find`, but those who are new get a name. Their accounts are entered in the ledger."""
        namesakes = Counter(_key(person.name) for person in people)
        admitted = []
        for person, student in zip(people, self.find(people), strict=True):
            if student is None:
                student = folder_name(person.name)
                if person.accounts and (namesakes[_key(student)] > 1 or _key(student) in self._students):
                    student = f"{student}_{folder_name(person.accounts[0].id)}"
                self._students[_key(student)] = student
            for issuer, account in person.accounts:
                self._accounts.setdefault(issuer, {})[account] = student
            admitted.append(student)
        return admitted

    def _by_account(self, person: Person) -> str | None:
        known = (self._accounts.get(issuer, {}).get(account) for issuer, account in person.accounts)
        return next(filter(None, known), None)

    def _may_be(self, person: Person, student: str) -> bool:
        """Not if someone with another id from the same issuer is that student."""
        return not any(student in self._accounts.get(issuer, {}).values() for issuer, _ in person.accounts)
