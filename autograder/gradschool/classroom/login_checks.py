"""Doubts about the login that a student typed into a problem set."""

from collections import defaultdict
from collections.abc import Mapping

from gradschool.classroom.class_state import ClassState
from gradschool.logins import plain_login

_MOST_NAMED = 5


def login_flags(state: ClassState, lesson: str, typed: Mapping[str, str]) -> dict[str, list[str]]:
    """`typed` has the login in each student's or team's folder, or "" where there is none."""
    owners = {plain_login(student): student for student in typed}
    owners |= {login: student for student, logins in state.logins.items() for login in logins}
    users = defaultdict(list)
    for folder, login in typed.items():
        users[login].append(folder)

    def flags(folder: str, login: str) -> list[str]:
        members, found = state.lessons[lesson].sharing(folder), []
        if others := [x for x in users[login] if x not in (folder, *members)]:
            named = ", ".join(others[:_MOST_NAMED]) + " and others" * (len(others) > _MOST_NAMED)
            found.append(f"The login `{login}` is also in the work of {named}.")
        known = sorted(x for member in members for x in state.logins.get(member, ()))
        if login in {*known, *map(plain_login, [folder, *members])}:
            return found
        if login in owners:
            found.append(f"The login `{login}` belongs to {owners[login]}.")
        elif known:
            found.append(f"The login `{login}` is not this student's on the roster: {', '.join(known)}.")
        return found

    return {folder: flags(folder, login) for folder, login in typed.items() if login}
