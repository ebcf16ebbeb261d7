"""What Slurm's database holds before slurmctld starts: QOS, accounts and users. Nothing here needs Docker."""

from sind_monitoring.config import limits, slurmconf
from sind_monitoring.config.database_checks import first_qos
from sind_monitoring.config.model import DEFAULT_ACCOUNT, Account, ClusterSpec, Limits, Qos, User
from sind_monitoring.render.environment import render

DATABASE = "slurm_acct_db"
DEFAULT_QOS = "normal"


def cluster_name(spec: ClusterSpec) -> str:
    """Slurm's name for the cluster, which it keeps in lower case."""
    own = slurmconf.effective(spec.slurm).get("clustername")
    return own.value.lower() if own else spec.name


def memberships(user: User) -> tuple[str, ...]:
    return user.accounts or (DEFAULT_ACCOUNT,)


def accounts(spec: ClusterSpec) -> list[Account]:
    """The declared ones, each after its parent, and then those that only users name."""
    declared = {"root", *(account.name for account in spec.accounts)}
    named = {name for user in spec.users for name in (*memberships(user), *user.coordinator)}
    return [*spec.accounts, *(Account(name) for name in sorted(named - declared))]


def limited_tres(spec: ClusterSpec) -> list[str]:
    """The TRES that limits name, and that a new database lacks."""
    owners: tuple[Qos | Account | User, ...] = (*spec.qos, *spec.accounts, *spec.users)
    return list(dict.fromkeys(limits.named_tres(owner.limits for owner in owners)))


def commands(spec: ClusterSpec) -> list[str]:
    """The lines for `sacctmgr --immediate` that fill a new database."""
    if not (spec.qos or spec.accounts or spec.users):
        return []
    lines = [f"add cluster {cluster_name(spec)}"]
    # A QOS may preempt one that comes after it.
    lines += [f"add qos name={qos.name}" for qos in spec.qos if qos.name not in first_qos(spec)]
    lines += [f"modify qos where name={qos.name} set{words(qos.limits)}" for qos in spec.qos if qos.limits]
    for account in accounts(spec):
        if account.name != "root":
            lines.append(f"add account name={account.name} parent={account.parent}{words(account.limits)}")
        elif account.limits:
            lines.append(f"modify account where name=root set{words(account.limits)}")
    for user in spec.users:
        own = memberships(user)
        settings = {"account": ",".join(own), "defaultaccount": own[0], **user.limits}
        settings |= {"adminlevel": user.admin_level} if user.admin_level else {}
        lines.append(f"add user name={user.name}{words(settings)}")
        if user.coordinator:
            lines.append(f"add coordinator account={','.join(user.coordinator)} names={user.name}")
    return lines


def words(own: Limits) -> str:
    """Limits as they follow a command. The cluster file allows no quotes in them."""
    return "".join(f' {key}="{value}"' if " " in value else f" {key}={value}" for key, value in own.items())


def database_script(spec: ClusterSpec) -> str:
    """The SQL that makes the database and the account that slurmdbd.conf names."""
    own = {key: setting.value for key, setting in slurmconf.effective(spec.slurm, "slurm.slurmdbd").items()}
    return render(
        "mariadb/set-up.sql",
        database=own.get("storageloc", DATABASE),
        user=own.get("storageuser", "slurm"),
        password=own.get("storagepass", ""),
        tres=[name.split("/", 1) for name in limited_tres(spec)],
    )
