"""The commands of sacctmgr that make a list of changes, in an order in which Slurm takes them."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from sind_monitoring.cluster import accounting
from sind_monitoring.config.model import ClusterSpec
from sind_monitoring.errors import SindError
from sind_monitoring.operations.apply import database, limit_values
from sind_monitoring.operations.apply.database import Database
from sind_monitoring.operations.apply.model import AccountingChange, SettingChange
from sind_monitoring.slurm.client import Slurm
from sind_monitoring.text import one_line, visible

Command = tuple[str, ...]

# sacctmgr fails with these words when a command has nothing left to do.
_DONE_ALREADY = ("Nothing modified", "Nothing deleted", "Data has not changed")
# So many end well within the time that one of Slurm's commands may take.
_AT_ONCE = 20
_MARK, _PRINT_MARK = "\0", r"printf '\0'; printf '\0' >&2"


def read(slurm: Slurm, spec: ClusterSpec) -> Database:
    """What the database holds. `spec` is what it should hold, and stands in for what cannot be read."""
    name = accounting.cluster_name(spec)
    outcome = slurm.run("sacctmgr", "--quiet", "dump", name, "file=/dev/stdout", role="db")
    if outcome.code:
        raise SindError(f"cannot read Slurm's accounts: {outcome.complaint}", f"see sind status {spec.name}")
    return database.parse_dump(outcome.text, database.declared(spec))


def run(slurm: Slurm, commands: Iterable[Command]) -> None:
    """Runs them in order, many in each call to Docker. A mark on both streams precedes each one's words."""
    left = list(commands)
    while left:
        lines = (f"{_PRINT_MARK}; sacctmgr --immediate {shlex.join(one)}" for one in left[:_AT_ONCE])
        outcome = slurm.run("sh", "-ec", "\n".join(lines), role="db")
        begun = max(outcome.text.count(_MARK), 1) if outcome.code else _AT_ONCE
        streams = (outcome.stderr.decode(errors="replace"), outcome.text)
        complaint, output = (stream.rpartition(_MARK)[2].strip() for stream in streams)
        said = complaint or output
        if outcome.code and not any(words in said for words in _DONE_ALREADY):
            words = one_line(" ".join(said.removeprefix("sacctmgr: ").split()))
            raise SindError(f'sacctmgr refuses "{visible(" ".join(left[begun - 1]))}": {visible(words)}')
        del left[:begun]


def additions(changes: Sequence[AccountingChange]) -> Iterator[Command]:
    """These come first, as partitions and limits may name what is new."""
    yield from (("delete", *_where(change)) for change in _replaced(changes))
    added = [change for change in changes if change.change == "added"]
    defaults = {one.name: _new(one, "DefaultAccount") for one in added if one.kind == "user"}
    for change in added:
        if change.kind == "qos":
            yield "add", "qos", f"name={change.name}"
        elif change.kind == "account":
            yield "add", "account", f"name={change.name}", f"parent={_new(change, 'Parent')}"
    # A new user's first account becomes the default one.
    associations = (change for change in added if change.kind == "association")
    for change in sorted(associations, key=lambda one: one.account != defaults.get(one.name)):
        yield "add", "user", f"name={change.name}", f"account={change.account}"


def settings(changes: Sequence[AccountingChange]) -> Iterator[Command]:
    """At each step a default QOS must be among those that are allowed, and no QOS may preempt in a circle.

    So where a default changes, a list of QOS first grows and is cut last, and a list of victims is emptied.
    """
    new_default = any(one.key == "DefaultQOS" for change in changes for one in change.settings)
    first: list[Command] = []
    main: list[Command] = []
    last: list[Command] = []
    for change in changes:
        words = []
        for one in change.settings:
            word = limit_values.assignment(database.owner(change.kind), one.key, one.old, one.new)
            relative = any(name.startswith(("+", "-")) for name in one.new.split(","))
            if one.key == "Coordinator":
                main += _coordinators(change.name, one)
            elif one.key == "AdminLevel":
                words.append(f"AdminLevel={one.new or 'None'}")
            elif one.key == "QOS" and one.new and new_default and not relative:
                first.append(_modify(change, f"QOS+={one.new}"))
                last.append(_modify(change, word))
            elif change.change == "changed" or one.key not in ("Parent", "DefaultAccount"):
                if one.old and one.new and (one.key == "Preempt" or (one.key == "QOS" and relative)):
                    first.append(_modify(change, f"{one.key}="))
                words.append(word)
        main += [_modify(change, *words)] if words else []
    yield from (*first, *main, *last)


def removals(changes: Sequence[AccountingChange]) -> Iterator[Command]:
    """These come last, when nothing names what goes. An account goes before its parent."""
    users = {change.name for change in changes if (change.kind, change.change) == ("user", "removed")}
    early = _replaced(changes)
    removed = [change for change in reversed(changes) if change.change == "removed" and change not in early]
    for kind in ("association", "user", "account", "qos"):
        for change in removed:
            if change.kind == kind and not (kind == "association" and change.name in users):
                yield "delete", *_where(change)


def _replaced(changes: Sequence[AccountingChange]) -> list[AccountingChange]:
    """The users who must go before others come. slurmdbd would take a new one with the same uid for them."""
    users = [change for change in changes if change.kind == "user"]
    any_new = any(change.change == "added" for change in users)
    return [change for change in users if change.change == "removed" and any_new]


def _new(change: AccountingChange, key: str) -> str:
    return next((one.new for one in change.settings if one.key == key), "")


def _where(change: AccountingChange) -> Command:
    if change.kind == "association":
        return "user", "where", f"name={change.name}", f"account={change.account}"
    return change.kind, "where", f"name={change.name}"


def _modify(change: AccountingChange, *words: str) -> Command:
    return "modify", *_where(change), "set", *words


def _coordinators(user: str, setting: SettingChange) -> Iterator[Command]:
    old, new = (set(filter(None, value.split(","))) for value in (setting.old, setting.new))
    for verb, accounts in (("delete", old - new), ("add", new - old)):
        if accounts:
            yield verb, "coordinator", f"account={','.join(sorted(accounts))}", f"names={user}"
