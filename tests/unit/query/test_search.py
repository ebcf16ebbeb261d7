import pytest

from sind_monitoring.engine.types import Container
from sind_monitoring.errors import InputError
from sind_monitoring.query import search
from sind_monitoring.query.model import LogFilter, LogSource
from sind_monitoring.realm.inventory import Inventory, Node
from sind_monitoring.realm.names import Names


class LogsDouble:
    def sources(self):
        return [LogSource("gone", "worker-7"), LogSource("dev", "worker-3")]

    def units(self, filter):
        return ["munge.service", "slurmctld.service", "worker-0_slurmstepd.scope"]


def node(cluster, name, monitored):
    container = Container("id", name, "", "", "running", {}, {})
    return Node(Names("sind"), cluster, name, "worker", True, monitored, "", "", container)


INVENTORY = Inventory(Names("sind"), (node("dev", "worker-0", True), node("plain", "controller", False)), {})


def test_nodes_are_host_lists_and_may_name_their_cluster():
    wanted = search.log_filter(nodes=["controller,worker-[0-1]", "worker-[1-2].dev"])
    assert wanted == LogFilter("dev", ("controller", "worker-0", "worker-1", "worker-2"))


def test_a_unit_without_a_kind_is_a_service():
    wanted = search.log_filter(units=["slurmctld, init.scope", "slurmctld.service", "a.b"])
    assert wanted.units == ("slurmctld.service", "init.scope", "a.b.service")


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        ({"nodes": ["worker-["]}, "cannot read the nodes"),
        ({"nodes": [""]}, "no nodes are named"),
        ({"nodes": ["@group"]}, "@group"),
        ({"nodes": ["w[0-99999999999]"]}, "too many nodes"),
        ({"nodes": ["w[0-99999999999/2]"]}, "too many nodes"),
        ({"nodes": ["w[0-999]x[0-999]y[0-999]"]}, "too many nodes"),
        ({"cluster": "dev", "nodes": ["worker-0.zeta"]}, 'is not of cluster "dev"'),
        ({"units": ["a,"]}, "name is empty"),
        ({"text": "\udcff"}, "not UTF-8"),
        ({"text": "x" * 100_000}, "at most 4096"),
    ],
)
def test_bad_names(given, complaint):
    with pytest.raises(InputError, match=complaint):
        search.check_sources(LogsDouble(), INVENTORY, search.log_filter(**given))


@pytest.mark.parametrize(
    "wanted",
    [
        LogFilter(),
        LogFilter("gone"),
        LogFilter("dev", ("worker-0", "worker-3")),
        LogFilter("", ("worker-7",)),
    ],
)
def test_live_and_deleted_sources_are_accepted(wanted):
    assert search.check_sources(LogsDouble(), INVENTORY, wanted) is None


@pytest.mark.parametrize(
    ("wanted", "complaint"),
    [
        (LogFilter("deb"), 'no cluster "deb" in realm "sind"; it has logs of dev, gone'),
        (
            LogFilter("dev", ("worker-7",)),
            'no monitored node "worker-7" in cluster "dev"; it has logs of worker-0, worker-3',
        ),
        (
            LogFilter("plain"),
            'cluster "plain" is not monitored; read one node\'s journal with sind logs controller.plain',
        ),
    ],
)
def test_sources_that_never_existed(wanted, complaint):
    with pytest.raises(InputError) as raised:
        search.check_sources(LogsDouble(), INVENTORY, wanted)
    assert str(raised.value) == complaint


def test_unknown_units_get_the_nearest_name():
    wanted = search.log_filter(units=["munge", "slurmctl", "slurmstepd", "nginx"])
    assert [sentence.partition("; ")[2] for sentence in search.unknown_units(LogsDouble(), wanted)] == [
        "did you mean slurmctld.service?",
        "did you mean worker-0_slurmstepd.scope?",
        "check its name",
    ]
