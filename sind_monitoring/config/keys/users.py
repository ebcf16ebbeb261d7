"""`users`."""

import itertools
import re

from sind_monitoring.config.document import Field
from sind_monitoring.config.model import User
from sind_monitoring.text import quoted

KEYS = ("name", "uid", "accounts")
FIRST_UID = 2000
MAX_UID = 2**31 - 1
MAX_USERS = 200
MAX_ACCOUNTS = 32

_USER = re.compile(r"[a-z_][a-z0-9_.-]{0,31}")
_ACCOUNT = re.compile(r"\w[\w.-]{0,63}", re.ASCII)


def read_users(field: Field) -> tuple[User, ...]:
    accounts: dict[str, tuple[str, ...]] = {}
    uids: dict[str, int] = {}
    for entry in field.entries("a list such as [alice, bob]", MAX_USERS):
        keys = entry.fields(*KEYS) if entry.is_map else None
        name = _name(keys["name"] if keys else entry)
        if name in accounts:
            entry.fail(f'user "{name}" is listed twice', "keep one entry")
        accounts[name] = _accounts(keys["accounts"]) if keys else ()
        if keys and keys["uid"].given:
            uid = keys["uid"].integer(1, MAX_UID)
            if owners := [other for other in uids if uids[other] == uid]:
                keys["uid"].fail(f'user "{owners[0]}" has uid {uid} too', "give each user its own")
            uids[name] = uid

    free = (uid for uid in itertools.count(FIRST_UID) if uid not in uids.values())
    return tuple(User(name, uids.get(name) or next(free), accounts[name]) for name in accounts)


def _name(field: Field) -> str:
    name = field.word("a user name such as alice")
    if not _USER.fullmatch(name):
        field.fail(
            f"{quoted(name)} is not a user name",
            'use up to 32 lower-case letters, digits, "_", "-" and ".", starting with a letter',
        )
    if name in ("root", "slurm", "munge"):
        field.fail(f'every node has the user "{name}" already', "remove it from the list")
    return name


def _accounts(field: Field) -> tuple[str, ...]:
    names = []
    for entry in field.entries("a list such as [physics]", MAX_ACCOUNTS):
        name = entry.word("an account name such as physics")
        if not _ACCOUNT.fullmatch(name):
            entry.fail(
                f"{quoted(name)} is not an account name", 'use up to 64 letters, digits, "_", "-" and "."'
            )
        names.append(name.lower())  # As Slurm stores it.
    return tuple(dict.fromkeys(names))
