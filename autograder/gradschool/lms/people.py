"""Decides which of the class's students a name in a download or a sheet is."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gradschool.classroom.class_state import ClassState
from gradschool.errors import UserError
from gradschool.logins import ways_to_type

_LONGEST_BYTES = 100
# The one issuer from whom a student has many ids: one for each Moodle assignment.
ANY_ASSIGNMENT = "moodle"


class Account(NamedTuple):
    issuer: str
    id: str


@dataclass(frozen=True)
class Person:
    # Their folder is named after this, if they are new to the class.
    name: str
    accounts: tuple[Account, ...] = ()
    # Their number in the LMS, which tells their folder from a namesake's.
    number: str = field(default="", kw_only=True)
    # Other names that their folder may have been given by hand, such as a login.
    aliases: tuple[str, ...] = ()
    # As a roster gives them, the likeliest first.
    logins: tuple[str, ...] = field(default=(), kw_only=True, compare=False)


def folder_name(name: str) -> str:
    """Keeps letters of any script, and nothing that a file system or nbgrader's patterns would act on."""
    safe = (x if x in "-.@" or unicodedata.category(x)[0] in "LMN" else " " for x in name)
    joined = unicodedata.normalize("NFC", "_".join("".join(safe).split()))
    return joined.encode()[:_LONGEST_BYTES].decode(errors="ignore").strip(".-_") or "unnamed"


def _key(name: str) -> str:
    return folder_name(name).casefold()


def _keys(person: Person) -> list[str]:
    return list(dict.fromkeys(_key(name) for name in (*person.aliases, person.name) if name))


def students_named(state: ClassState, known: Iterable[str], names: Iterable[str]) -> dict[str, str | None]:
    """For names that an instructor has typed: an id, a login, an email address or a full name."""
    matcher = StudentMatcher(state, known)
    owners = {login: student for student, logins in state.logins.items() for login in logins}
    return {x: matcher.find([Person(x)])[0] or owners.get(x.casefold()) for x in names}


class StudentMatcher:
    def __init__(self, state: ClassState, students: Iterable[str]) -> None:
        self._accounts, self._aliases, self._logins = state.accounts, state.aliases, state.logins
        self._students = {*students, *(x for issued in self._accounts.values() for x in issued.values())}
        self._students_named: dict[str, set[str]] = defaultdict(set)
        for student in self._students:
            for name in (student, *self._aliases.get(student, ())):
                self._students_named[_key(name)].add(student)

    def find(self, people: Sequence[Person]) -> list[str | None]:
        """By the surest sign that each has. A student whom two of `people` could be is neither's."""
        distinct = list(dict.fromkeys(people))
        uses = Counter(key for person in distinct for key in _keys(person))

        def by_other_account(person: Person) -> str | None:
            known = filter(None, map(self._holder, person.accounts[1:]))
            return next((x for x in known if self._may_hold(x, person.accounts[:1])), None)

        def by_name(person: Person) -> str | None:
            namesakes = (self._students_named.get(key, set()) for key in _keys(person) if uses[key] == 1)
            sole = (student for students in namesakes if len(students) == 1 for student in students)
            return next((x for x in sole if self._may_hold(x, person.accounts)), None)

        found = {person: student for person in distinct if (student := self._by_own_id(person))}
        for sign in (by_other_account, by_name):
            guesses = {person: x for person in distinct if person not in found and (x := sign(person))}
            claims = Counter([*found.values(), *guesses.values()])
            found |= {person: x for person, x in guesses.items() if claims[x] == 1}
        return [found.get(person) for person in people]

    def find_or_add(self, people: Sequence[Person]) -> list[str]:
        """Like `find`, but those who are new get a name. Their accounts are entered in the class's state."""
        found = dict(zip(people, self.find(people), strict=True))
        namesakes = Counter(_key(person.name) for person in found)
        admitted = {}
        for person, known in found.items():
            student = known or folder_name(person.name)
            if not known and (namesakes[_key(student)] > 1 or _key(student) in self._students_named):
                if not person.number:
                    raise self._unclear(person, found)
                student = f"{student}_{folder_name(person.number)}"
            admitted[person] = student
        for person, student in admitted.items():
            self._enter(person, student)
        return [admitted[person] for person in people]

    def _enter(self, person: Person, student: str) -> None:
        self._students.add(student)
        for issuer, account in person.accounts:
            self._accounts.setdefault(issuer, {})[account] = student
        if typed := [x for login in person.logins for x in ways_to_type(login)]:
            self._logins[student] = list(dict.fromkeys([*typed, *self._logins.get(student, ())]))
        if person.accounts:
            self._aliases[student] = sorted({*self._aliases.get(student, ()), *_keys(person)})
        for key in (_key(student), *self._aliases.get(student, ())):
            self._students_named[key].add(student)

    def _unclear(self, person: Person, others: Iterable[Person]) -> UserError:
        key = _key(person.name)
        others_found = {*self._students_named.get(key, ()), *(x.name for x in others if _key(x.name) == key)}
        return UserError(
            f"It is not clear who {person.name!r} is: the name could stand for "
            f"{' or '.join(map(repr, sorted(others_found)))}. Nothing was changed.\n"
            "Name each student once, by their id in the export. Ids must differ in more than case."
        )

    def _holder(self, account: Account) -> str | None:
        return self._accounts.get(account.issuer, {}).get(account.id)

    def _by_own_id(self, person: Person) -> str | None:
        if person.accounts:
            return self._holder(person.accounts[0])
        return person.name if person.name in self._students else None

    def _may_hold(self, student: str, accounts: Iterable[Account]) -> bool:
        """Not if they have another id from the same issuer."""
        issuers = (issuer for issuer, _ in accounts if issuer != ANY_ASSIGNMENT)
        return not any(student in self._accounts.get(issuer, {}).values() for issuer in issuers)
