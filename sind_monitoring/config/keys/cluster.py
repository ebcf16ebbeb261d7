"""The top level. A new key takes a field in ClusterSpec, a reader, and its name and one line here."""

from pathlib import Path

from sind_monitoring.config.document import Field
from sind_monitoring.config.keys.accounts import read_accounts, read_qos
from sind_monitoring.config.keys.monitoring import read_monitoring
from sind_monitoring.config.keys.nodes import HARDWARE_KEYS, read_defaults, read_nodes
from sind_monitoring.config.keys.slurm import check_slurm, read_slurm
from sind_monitoring.config.keys.storage import read_mounts, read_storage
from sind_monitoring.config.keys.users import read_identity, read_users
from sind_monitoring.config.keys.validation import KEYS as VALIDATION_KEYS
from sind_monitoring.config.keys.validation import read_validation
from sind_monitoring.config.keys.watchdog import KEYS as WATCHDOG_KEYS
from sind_monitoring.config.keys.watchdog import read_watchdog
from sind_monitoring.config.model import SECTIONS, ClusterSpec
from sind_monitoring.config.values import check_name

KEYS = (
    "kind",
    "name",
    "realm",
    "defaults",
    "nodes",
    "storage",
    "mounts",
    "slurm",
    "users",
    "groups",
    "identity",
    "accounts",
    "qos",
    "monitoring",
    "watchdog",
    "validation",
)

_ELSEWHERE = {
    **dict.fromkeys(HARDWARE_KEYS, 'under "defaults" or in an entry of "nodes"'),
    **dict.fromkeys(("role", "count", "managed", "backupController"), 'in an entry of "nodes"'),
    **dict.fromkeys(
        ("controller", "worker", "workers"), 'in a list such as "nodes: [controller, worker: 2]"'
    ),
    **dict.fromkeys((*SECTIONS, "files"), 'under "slurm"'),
    **dict.fromkeys(("interval", "targets", "dashboards"), 'under "monitoring"'),
    **dict.fromkeys(WATCHDOG_KEYS, 'under "watchdog"'),
    **dict.fromkeys(VALIDATION_KEYS, 'under "validation"'),
    **dict.fromkeys(("dataStorage", "cvmfs"), 'under "storage"'),
}


def read_cluster(root: Field, base: Path) -> ClusterSpec:
    if not root.given:
        root.fail("the cluster file is empty", 'start it with "kind: Cluster"')
    if not root.is_map:
        root.expected('a map that starts with "kind: Cluster"')
    # The kind comes before unknown keys, as it is what tells a file of another sort.
    if kind := root.pairs("a map").get("kind"):
        kind.choice("kind", ["Cluster"])
    keys = root.fields(*KEYS, elsewhere=_ELSEWHERE)
    if not kind:
        root.fail('the key "kind" is missing', 'add "kind: Cluster"')

    slurm = read_slurm(keys["slurm"], base)
    defaults = read_defaults(keys["defaults"], slurm)
    nodes = read_nodes(keys["nodes"], defaults)
    check_slurm(keys["slurm"], slurm, nodes)
    storage, cvmfs = read_storage(keys["storage"])
    qos = read_qos(keys["qos"], nodes)
    users, groups = read_users(keys["users"], keys["groups"], nodes, qos)
    return ClusterSpec(
        name=_name("cluster", keys["name"]) or ClusterSpec().name,
        realm=_name("realm", keys["realm"]),
        defaults=defaults["worker"],
        nodes=nodes,
        storage=storage,
        cvmfs=cvmfs,
        mounts=read_mounts(keys["mounts"], base),
        slurm=slurm,
        users=users,
        groups=groups,
        identity=read_identity(keys["identity"], nodes),
        accounts=read_accounts(keys["accounts"], nodes, qos),
        qos=qos,
        monitoring=read_monitoring(keys["monitoring"], nodes, base),
        watchdog=read_watchdog(keys["watchdog"], nodes),
        validation=read_validation(keys["validation"], nodes, base),
    )


def _name(kind: str, field: Field) -> str | None:
    if not field.given:
        return None
    name = field.word("a name such as dev")
    with field.blamed():
        return check_name(kind, name)
