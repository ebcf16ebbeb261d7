import json
from dataclasses import replace
from pathlib import Path

import pytest

from sind_monitoring.config.model import ClusterSpec, Hardware, NodeSpec, SlurmPorts, SlurmSections, User
from sind_monitoring.config.prerequisites import check_images, check_monitoring, check_users, ports
from sind_monitoring.config.roles import ROLES
from sind_monitoring.engine.images.facts import NodeImage
from sind_monitoring.errors import InputError
from tests.unit.config.reading import read, refusal

VERDICTS = json.loads((Path(__file__).parents[2] / "data/slurm-conf-verdicts.json").read_text())


def cluster(main="", slurmdbd=""):
    return ClusterSpec(slurm=SlurmSections(main=main, slurmdbd=slurmdbd))


def accepted(check, *arguments, **keywords):
    try:
        check(*arguments, **keywords)
    except InputError:
        return False
    return True


@pytest.mark.parametrize("row", VERDICTS, ids=lambda row: row["main"])
def test_agrees_with_a_real_slurmctld(row):
    serves = row["slurmctld"] == "serves metrics"
    assert accepted(check_monitoring, cluster(row["main"])) is serves
    assert accepted(check_monitoring, cluster({"extra": row["main"]})) is serves


@pytest.mark.parametrize(
    ("main", "serves"),
    [
        ("MetricsType=metrics/none\nMetricsType=metrics/openmetrics", True),
        ("PrivateData=jobs\nPrivateData=none", True),
        ("PrivateData=cloud,ALL", False),
        ("PrivateData=jobs\nmetricsparameters=x,IGNORE_PRIVATE_DATA", True),
        ("PrivateData=jobs\nMetricsParameters=ignore_private_data=no", False),
        ("PrivateData=jobs\nMetricsParameters=ignore_private_data\nMetricsParameters=x", False),
        ("MetricsAuthUsers=root\nMetricsParameters=ignore_private_data", False),
        ('MetricsAuthUsers=""', False),
        ("CommunicationParameters=DISABLE_HTTP", False),
        ("CommunicationParameters-=disable_http", False),
        ("UrlParserType=url_parser/internal", True),
        ("UrlParserType=url_parser/none", False),
        ("UrlParserType=libhttp_parser", True),
        ("HttpParserType=llhttp_parser", False),
        ('MetricsType="metrics/openmetrics"', True),
        ("SlurmctldPort=none", False),
    ],
)
def test_further_settings(main, serves):
    """Each verdict is what slurmctld 26.05.5 did."""
    assert accepted(check_monitoring, cluster(main)) is serves


def test_a_refusal_names_the_setting_its_fragment_and_the_remedy():
    assert refusal(check_monitoring, read("slurm: {main: {privacy: privatedata=jobs}}")) == (
        'slurm.main fragment "privacy" line 1: "privatedata=jobs" makes the metrics ask for a token; '
        "add MetricsParameters=ignore_private_data"
    )
    assert accepted(check_monitoring, cluster({"privacy": "# privatedata=jobs"}))
    assert accepted(
        check_monitoring,
        cluster({"privacy": "privatedata=jobs", "a": "MetricsParameters=ignore_private_data"}),
    )


def test_the_remedy_does_not_ask_for_a_second_line_of_one_key():
    message = refusal(check_monitoring, cluster("PrivateData=jobs\nMetricsParameters=x"))
    assert message.endswith("add ignore_private_data to the MetricsParameters of slurm.main line 2")


def test_other_mistakes_are_left_to_slurmctld():
    assert accepted(check_monitoring, cluster("NoSuchKey=1\nnot a setting"))


def test_an_include_is_not_trusted_silently(caplog):
    check_monitoring(cluster("\nInclude /data/site.conf"))
    assert 'slurm.main line 2: the included file "/data/site.conf" is not checked' in caplog.text


def test_only_an_unmanaged_controller_rules_out_monitoring():
    unmanaged = read("nodes: [{role: controller, managed: false}, worker]")
    assert "an unmanaged cluster cannot be monitored" in refusal(check_monitoring, unmanaged)
    assert accepted(check_monitoring, read("nodes: [controller, {role: worker, managed: false}]"))


@pytest.mark.parametrize(
    ("main", "slurmdbd", "moved"),
    [
        ("", "", {}),
        ("SlurmctldPort=7000\nslurmdport=7001", "", {"slurmctld": 7000, "slurmd": 7001}),
        ({"b": "SlurmctldPort=7000-7002", "a": "SlurmctldPort=1"}, "", {"slurmctld": 7000}),
        ("SlurmctldPort=07000\nSlurmdPort=07000", "", {"slurmctld": 7000, "slurmd": 3584}),
        ("SlurmdPort=0x1B58", "", {"slurmd": 7000}),
        ("SlurmdPort=7k", "", {"slurmd": 7168}),
        ("AccountingStoragePort=7002", "", {"slurmdbd": 7002}),
        ("", {"port": "DbdPort=7002"}, {"slurmdbd": 7002}),
        ("AccountingStoragePort=7002", "DbdPort=7002\nStoragePort=1", {"slurmdbd": 7002}),
    ],
)
def test_ports(main, slurmdbd, moved):
    assert ports(cluster(main, slurmdbd)) == SlurmPorts(**moved)


@pytest.mark.parametrize(
    "value", ["0", "65536", "x", "7000-7000", "7000-6999", "7000-", "7000-70000", "08-x"]
)
@pytest.mark.parametrize("key", ["SlurmctldPort", "SlurmdPort", "AccountingStoragePort"])
def test_bad_ports(key, value):
    assert f'line 1: "{key}={value}" is not a port' in refusal(ports, cluster(f"{key}={value}"))


def test_slurmdbd_must_listen_where_slurmctld_connects():
    message = refusal(ports, cluster("AccountingStoragePort=7002", "DbdPort=7003"))
    assert "differs from DbdPort in slurm.slurmdbd line 1" in message


GOOD = NodeImage(
    requested="good",
    reference="sha256:0",
    slurm_version="26.05.5",
    plugins=frozenset({"metrics_openmetrics", "http_parser_llhttp_parser"}),
    programs=frozenset({"init", "munged", "slurmctld", "slurmd", "slurmdbd", "slurmrestd", "mariadbd", "su"}),
    users={"root": (0, 0), "slurm": (64030, 64030), "munge": (100, 101)},
)


def check(role, *, monitoring=True, managed=True, **facts):
    """Checks a cluster in which only the node of `role` has an image with these facts."""
    odd = replace(GOOD, **{"requested": "odd", **facts})
    nodes = [NodeSpec(other, other, Hardware("good")) for other in ROLES if other != role]
    nodes.append(NodeSpec(role, role, Hardware(odd.requested), managed))
    check_images(nodes, {"good": GOOD, odd.requested: odd}, monitoring=monitoring)


@pytest.mark.parametrize("role", ROLES)
def test_an_old_slurm_is_refused_only_with_monitoring(role):
    old = {"requested": "ghcr.io/gsi-hpc/sind-node:25.11", "slurm_version": "25.11.8", "plugins": frozenset()}
    with pytest.raises(InputError) as caught:
        check(role, **old)
    assert str(caught.value) == (
        "image ghcr.io/gsi-hpc/sind-node:25.11 cannot serve monitoring: "
        "Slurm 25.11.8 is older than 26.05, which monitoring needs"
    )
    assert accepted(check, role, monitoring=False, **old)


@pytest.mark.parametrize(
    ("version", "new_enough"),
    [("26.05.0-0rc1", True), ("26.11.0", True), ("100.02.1", True), ("26.02.9", False), ("dev", False)],
)
def test_versions_compare_as_numbers(version, new_enough):
    assert accepted(check, "worker", slurm_version=version) is new_enough


@pytest.mark.parametrize(
    ("plugin", "refused", "cause"),
    [
        ("http_parser_libhttp_parser", ["controller"], "no OpenMetrics plugin"),
        ("metrics_openmetrics", ["controller", "worker"], "no HTTP parser plugin"),
    ],
)
def test_plugins_are_asked_of_the_roles_that_use_them(plugin, refused, cause):
    plugins = frozenset({plugin})
    assert [role for role in ROLES if not accepted(check, role, plugins=plugins)] == refused
    message = refusal(check, "controller", plugins=plugins)
    assert message.startswith(f"image odd cannot serve monitoring: its Slurm has {cause}")


@pytest.mark.parametrize(
    ("program", "refused"),
    [
        ("slurmctld", ["controller"]),
        ("slurmd", ["worker"]),
        ("slurmdbd", ["db"]),
        ("mariadbd", ["db"]),
        ("slurmrestd", ["api"]),
        ("su", ["worker"]),
        ("munged", list(ROLES)),
        ("init", list(ROLES)),
    ],
)
def test_programs_are_asked_of_the_roles_that_run_them(program, refused):
    lacking = {"monitoring": False, "programs": GOOD.programs - {program}}
    assert [role for role in ROLES if not accepted(check, role, **lacking)] == refused
    assert program in refusal(check, refused[0], **lacking)


def test_an_unmanaged_node_needs_only_init():
    bare = {"slurm_version": "", "plugins": frozenset(), "programs": frozenset({"init"}), "users": {}}
    assert accepted(check, "worker", managed=False, **bare)
    assert "image odd cannot run node worker: it has no Slurm;" in refusal(check, "worker", **bare)
    assert "no /sbin/init" in refusal(check, "worker", managed=False, programs=frozenset())


@pytest.mark.parametrize("user", ["slurm", "munge"])
def test_images_must_agree_on_uids(user):
    users = {**GOOD.users, user: (999, 999)}
    assert f"user {user} has uid {GOOD.users[user][0]} in image good but 999 in image odd" in refusal(
        check, "worker", users=users
    )
    assert accepted(check, "worker", managed=False, users=users)
    del users[user]
    assert f"it has no {user} user" in refusal(check, "worker", users=users)


def test_users_must_be_new_to_every_image():
    images = {"good": GOOD, "odd": replace(GOOD, requested="odd", users={"ci": (2000, 2001)})}
    assert accepted(check_users, [User("ann", 2002)], images)
    assert 'image odd already has a user "ci"' in refusal(check_users, [User("ci", 2002)], images)
    assert 'uses 2000 as the uid of "ci"' in refusal(check_users, [User("ann", 2000)], images)
    assert 'uses 2001 as the gid of "ci"' in refusal(check_users, [User("ann", 2001)], images)
