"""What a change of the cluster file asks of the nodes themselves: users, and the paths that Slurm needs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from sind_monitoring import bundled
from sind_monitoring.cluster import identity, node_spec
from sind_monitoring.cluster.context import HOME_FOLDER, ClusterContext
from sind_monitoring.cluster.daemons import Daemons
from sind_monitoring.cluster.node_files import SCRIPT_FOLDER, NodeFiles
from sind_monitoring.cluster.provision import NodeImages
from sind_monitoring.config.model import ClusterSpec, NodeSpec
from sind_monitoring.parallel import each

_PATHS = f"{SCRIPT_FOLDER}/paths"


@dataclass(frozen=True)
class People:
    """Names of Linux users and groups."""

    users: tuple[str, ...]
    groups: tuple[str, ...]

    @classmethod
    def of(cls, spec: ClusterSpec) -> "People":
        return cls(tuple(one.name for one in spec.users), tuple(one.name for one in spec.groups))

    @classmethod
    def only_in(cls, spec: ClusterSpec, other: ClusterSpec) -> "People":
        return cls.of(spec).without(other)

    def __or__(self, other: "People") -> "People":
        return People(
            tuple(sorted({*self.users, *other.users})), tuple(sorted({*self.groups, *other.groups}))
        )

    def without(self, spec: ClusterSpec) -> "People":
        users, groups = {user.name for user in spec.users}, {group.name for group in spec.groups}
        return People(
            tuple(name for name in self.users if name not in users),
            tuple(name for name in self.groups if name not in groups),
        )

    def __bool__(self) -> bool:
        return bool(self.users or self.groups)

    def steps(self, verb: str) -> Iterator[str]:
        yield from (f"{verb} the Linux user {name}" for name in self.users)
        yield from (f"{verb} the Linux group {name}" for name in self.groups)


def changed_files(
    old: ClusterContext, new: ClusterContext, images: NodeImages, unknown: Collection[str] = ()
) -> dict[str, NodeFiles]:
    """Those of sind's own files that differ, by node. A list of paths that is no longer needed is emptied.

    What the nodes in `unknown` have now is not known.
    """
    found = {}
    for before, after in zip(old.spec.nodes, new.spec.nodes, strict=True):
        image = images[after.hardware.image]
        had, needs = node_spec.programs(old, before, image), node_spec.programs(new, after, image)
        if after.name in unknown:
            had = {_PATHS: "?"}
        needs = ({_PATHS: ""} if _PATHS in had else {}) | needs
        if changed := {path: file for path, file in needs.items() if had.get(path) != file}:
            found[after.name] = changed
    return found


def put_files(daemons: Daemons, files: dict[str, NodeFiles], running: Sequence[str]) -> None:
    """A node that is off makes its paths when it boots."""

    def put(node: NodeSpec) -> None:
        daemons.engine.put_files(daemons.container(node), files[node.name])
        if node.name in running and _PATHS in files[node.name]:
            script = f"systemctl daemon-reload && sh {SCRIPT_FOLDER}/paths.sh"
            daemons.must(node, "make the paths that Slurm's settings name", ["sh", "-c", script])

    each(put, [node for node in daemons.context.spec.nodes if node.name in files])


def with_users(spec: ClusterSpec) -> list[NodeSpec]:
    return [node for node in spec.nodes if identity.has_users(spec, node)]


def add_people(daemons: Daemons) -> None:
    """Gives the nodes those users and groups of the cluster that they lack."""
    each(lambda node: daemons.start(node, (), first_boot=True), with_users(daemons.context.spec))


def homeless(daemons: Daemons, people: People) -> list[str]:
    """The home folders that adding these users would make."""
    script = 'for home; do [ -e "$home" ] || echo "$home"; done'
    homes = [f"{HOME_FOLDER}/{name}" for name in people.users]
    return daemons.must(
        daemons.context.spec.controller, "list the homes", ["sh", "-c", script, "sh", *homes]
    ).split()


def remove_people(daemons: Daemons, people: People, homes: Sequence[str] = ()) -> None:
    """Of their files, only `homes` go."""
    script = bundled.text("apply/remove-people.sh")
    command = ["sh", "-c", script, "sh", " ".join(people.users), " ".join(people.groups), *homes]
    each(lambda node: daemons.must(node, "remove users", command), with_users(daemons.context.spec))
