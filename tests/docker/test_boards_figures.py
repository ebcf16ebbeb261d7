"""The dashboards' PromQL on a real Prometheus, over series that are written for cases hard to stage."""

import itertools
import json
import re
from collections import Counter, defaultdict

import msgspec
import pytest
import requests
from testcontainers.core.container import DockerContainer

from sind_monitoring.boards import grafana, load, report
from sind_monitoring.boards.sampling import Axis, Sampler, Scope
from sind_monitoring.exporter.states import States
from sind_monitoring.query.prometheus import PrometheusMetrics
from sind_monitoring.realm.service_client import Reply
from tests.doubles.fake_sources import FakeLogs
from tests.support.grafana_json import interpolate
from tests.support.node_exporter import ethtool_series
from tests.support.reports import LazyFigures
from tests.support.sind import eventually

T0 = 1_800_000_000
STEP = 10

RESTING, SILENT = "reserved, rebooting or powered down", "not responding, unknown or future"
# A node's state in scontrol, and what the chart calls it.
KINDS = {
    **dict.fromkeys(("IDLE", "IDLE+PLANNED", "IDLE+RESERVED"), "idle"),
    **dict.fromkeys(
        ("MIXED", "ALLOCATED", "IDLE+COMPLETING", "IDLE+BLOCKED", "MIXED+REBOOT_REQUESTED"), "busy"
    ),
    **dict.fromkeys(("IDLE+MAINTENANCE+RESERVED", "IDLE+REBOOT_REQUESTED"), RESTING),
    **dict.fromkeys(("IDLE+FAIL", "MIXED+FAIL"), "fail or failing"),
    **dict.fromkeys(("DOWN", "DOWN+NOT_RESPONDING", "IDLE+DRAIN+INVALID_REG"), "down"),
    **dict.fromkeys(("IDLE+NOT_RESPONDING", "MIXED+DRAIN+NOT_RESPONDING", "UNKNOWN", "FUTURE"), SILENT),
    "IDLE+DRAIN": "drained",
    "MIXED+DRAIN": "draining",
}
# sinfo's word, which is all that older runs have, does not tell these.
HIDDEN = {
    **dict.fromkeys(("IDLE+POWERED_DOWN", "IDLE+POWERING_DOWN", "MIXED+POWERING_UP"), RESTING),
    "MIXED+MAINTENANCE+RESERVED": RESTING,
    "DOWN+DRAIN": "down",
    "IDLE+DRAIN+REBOOT_REQUESTED": "drained",
}

MB = 10**6
TALK = "step_communication_seconds"
# Lines of `ethtool -S` for mlx5, and their growth in a step. Only the first four count each pause once.
MLX5 = {
    "rx_prio3_pause": 100,
    "tx_prio3_pause": 10,
    "rx_prio7_pause": 2,
    "tx_global_pause": 1,
    "rx_prio3_pause_duration": 5000,
    "rx_prio3_pause_transition": 50,
    "rx_pause_ctrl_phy": 102,
    "rx_discards_phy": 3,
    "rx_crc_errors_phy": 4,
}

SAMPLES = defaultdict(list)


def write(cluster, name, values, /, *, node="controller", job="sind-exporter", **more):
    """One value for each step from T0 on; None leaves a step out."""
    labels = {"realm": "sind", "cluster": cluster, "node": node, "job": job, "instance": node, **more}
    text = ",".join(f'{label}="{value}"' for label, value in labels.items())
    SAMPLES[name] += [
        f"{name}{{{text}}} {value} {T0 + index * STEP}"
        for index, value in enumerate(values)
        if value is not None
    ]


def scraped(cluster, job, node="controller", **gauges):
    """Gauges of a controller, whose `up` is 0 where they have no value."""
    write(
        cluster, "up", [int(value is not None) for value in next(iter(gauges.values()))], node=node, job=job
    )
    for name, values in gauges.items():
        write(cluster, f"slurm_{name}", values, node=node, job=job)


def write_nodes(cluster, states, steps, *, controller="controller", without=""):
    """What the exporter makes of nodes in these states."""
    listing = "".join(f"NodeName=worker-{place} State={state}\n" for place, state in enumerate(states))
    for family in States(listing.encode() + b"\0" * 6).collect():
        for name, labels, value, *_ in family.samples if family.name != without else ():
            write(cluster, name, [step and float(value) for step in steps], instance=controller, **labels)


def write_states():
    for index, state in enumerate(KINDS | HIDDEN):
        write_nodes(f"state-{index}", ["IDLE", state], [1])
        write_nodes(f"older-{index}", ["IDLE", state], [1], without="sind_slurm_node_availability")
    write_nodes("states", ["IDLE", "IDLE+DRAIN"], [1])
    scraped("states", "slurm-nodes", nodes_down=[0], nodes_drained=[1], nodes_draining=[0], nodes_fail=[0])
    write_nodes("takeover", ["IDLE", "IDLE"], [1, 1])
    write_nodes("takeover", ["DOWN", "IDLE+POWERED_DOWN"], [None, None, 1, 1], controller="controller-backup")


def write_namesakes():
    """The first cluster ends with its backup in control. Of the second, slurmctld is scraped first."""
    write("again", "sind_cluster_scrape_interval_seconds", [STEP] * 8)
    for life, created, steps, job in (
        ("first", T0 - 100, [1, 1], {"submit": -9, "start": -8, "end": -3}),
        ("second", T0 + 25.5, [None] * 4 + [1] * 4, {"submit": 30, "start": 33, "end": 40}),
    ):
        values = {"sind_cluster_created_timestamp_seconds": ({}, created)}
        run = {"job_id": 1, "run": 1, "name": "wrap", "username": "root", "state": "COMPLETED"}
        values |= {f"sind_job_record_{name}_time_seconds": (run, T0 + at) for name, at in job.items()}
        for name, (labels, value) in values.items():
            write("again", name, [step and value for step in steps], cluster_created=life, **labels)
    write("again", "slurm_last_proc_req_start", [T0 - 99, None, None, *[T0 + 25] * 3, T0 + 55, T0 + 55])
    write("again", "slurm_sched_stats_timestamp", [T0, None, None, *range(T0 + 30, T0 + 70, STEP)])
    backup = [None, T0 + 10, *[None] * 5, T0 + 70]
    write("again", "slurm_sched_stats_timestamp", backup, node="controller-backup")


def ramp(per_step, start=0, steps=10):
    return [start + per_step * index for index in range(steps)]


def write_links(cluster, node, received, sent, role="worker", **more):
    """Counters that grow by so much in each step; those that are not named stay at zero."""
    link = {"receive_bytes": received, "transmit_bytes": sent}
    for way, what in itertools.product(("receive", "transmit"), ("packets", "errors", "drops")):
        link[f"{way}_{what}"] = more.pop(f"{way}_{what}", 0)
    write(cluster, "sind_node_up", [1] * 10, node=node, role=role)
    for name, growth in link.items():
        write(
            cluster, f"sind_node_network_{name}_total", ramp(growth), node=node, role=role, interface="eth0"
        )
    for name, growth in more.items():
        write(cluster, f"sind_node_{name}_total", ramp(growth, 500), node=node, role=role)


def write_fabric():
    for cluster in ("links", "lonely", "mlx5", "rebooted", "steps"):
        write(cluster, "sind_cluster_scrape_interval_seconds", [STEP] * 10)
    tcp = {"tcp_sent_segments": 990, "tcp_retransmitted_segments": 13, "tcp_out_of_order_segments": 4}
    tcp["tcp_retransmitted_needless_segments"] = 3
    write_links("links", "worker-0", 30 * MB, 10 * MB, ecn_marked_packets=7, receive_packets=50, **tcp)
    write_links("links", "worker-1", 5 * MB, 5 * MB, receive_errors=1, transmit_errors=2, receive_drops=5)
    write_links("links", "worker-2", 0, 10 * MB, transmit_drops=1, transmit_packets=20)
    write_links("links", "worker-3", 9000, 9000)
    write_links("links", "controller", 900 * MB, 0, role="controller")
    for way in ("receive", "transmit"):  # A device that shapes inbound traffic sees it a second time.
        mirror = {"node": "worker-0", "role": "worker", "interface": "ifb0"}
        write("lonely", f"sind_node_network_{way}_bytes_total", ramp(30 * MB), **mirror)
    write_links("lonely", "worker-0", 30 * MB, 0)
    write_links("lonely", "worker-1", 0, 9000)
    write("rebooted", "sind_node_ecn_marked_packets_total", [900, 910, 920, 5, 15, *[15] * 5])

    for stat, growth in MLX5.items():
        write("mlx5", ethtool_series(stat), ramp(growth, 10**9), node="host", job="node", device="ens1")
    for device, growth in (("mlx5_0", 7.5e9), ("mlx5_1", 2.5e9)):
        port = {"node": "host", "job": "node", "device": device, "port": 1}
        write("mlx5", "node_infiniband_rate_bytes_per_second", [2.5e9] * 10, **port)
        write("mlx5", "node_infiniband_port_data_received_bytes_total", ramp(growth), **port)
        write("mlx5", "node_infiniband_port_data_transmitted_bytes_total", ramp(2 * growth), **port)
    for node, driver, version in (("a", "mlx5_core", "5.8"), ("b", "mlx5_core", "6.1"), ("b", "veth", "1.0")):
        write("mlx5", "node_ethtool_info", [1] * 10, node=node, device=driver, driver=driver, version=version)

    # Job 7 makes a step in 0.5 s, and its rank 1 works for 0.4 s of it. Job 8 hangs, and job 9 has ended.
    for job, rank, node, figures in (
        (7, 0, "worker-0", {"steps": ramp(20, 20), "step_seconds": ramp(10, 10), TALK: ramp(8, 8)}),
        (7, 1, "worker-1", {"steps": ramp(20, 20), "step_seconds": ramp(10, 10), TALK: ramp(2, 2)}),
        (8, 0, "worker-1", {"steps": [4] * 10, "step_seconds": [1] * 10}),
        (9, 0, "worker-1", {"steps": [0], "step_seconds": [0]}),
    ):
        for name, values in figures.items():
            write("steps", f"{name}_total", values, node=node, job_id=job, rank=rank)
    write("steps", "step_last_seconds", [0.5, 3, *[0.5] * 8], node="worker-0", job_id=7, rank=0)
    for node in ("worker-0", "worker-2"):
        write_links("steps", node, 10 * MB, 20 * MB, **tcp)


def write_run(cluster, first, job_id, state, start, end, **more):
    """A run's records, which are served from the step `first` on. Its times are seconds from T0."""
    labels = {"job_id": job_id, "run": 1, "state": state, "array_task": more.pop("array_task", "")}
    times = {"submit_time_seconds": T0, "start_time_seconds": T0 + start, "end_time_seconds": T0 + end}
    for name, value in (times | more).items():
        write(cluster, f"sind_job_record_{name}", [None] * first + [value] * 2, **labels)
    labels |= {"node": "worker-0", "instance": "controller"}
    write(cluster, "sind_job_record_node_info", [None] * first + [1] * 2, **labels)


def write_jobs():
    for cluster in ("dying", "twelve", "oom", "reasons", "midnight"):
        write(cluster, "sind_cluster_scrape_interval_seconds", [STEP] * 13)
    # Task 3_77 is cancelled after 25 s and has processes for 30 s more. Job 9 dies as slowly, and runs again.
    write_run("dying", 3, 80, "CANCELLED", 5, 25, array_task="3_77", cpus=1, elapsed_seconds=8)
    write_run("dying", 3, 9, "REQUEUED", 5, 25)
    used = {"job_id": 80, "run": 1, "state": "CANCELLED", "array_task": "3_77", "lower_bound": "false"}
    write("dying", "sind_job_record_cpu_seconds", [None] * 3 + [4], **used)
    write("dying", "sind_job_processes", [None, *[2] * 5], node="worker-0", job_id=80)
    write("dying", "sind_job_processes", [None, *[2] * 12], node="worker-0", job_id=9)
    # Job 9 runs again after Slurm's delay, and at each scrape some other job is completing.
    write_run("rerun", 3, 9, "REQUEUED", 5, 25)
    write("rerun", "sind_cluster_scrape_interval_seconds", [STEP] * 20)
    write("rerun", "sind_job_processes", [None, *[2] * 19], node="worker-0", job_id=9)
    scraped("rerun", "slurm-jobs", jobs_completing=[1] * 20)
    scraped("dying", "slurm-jobs", jobs_completing=[0, 0, 0, 2, 2, 2, *[0] * 7])

    others = {
        f"jobs_{name}": [0] * 4 for name in ("timeout", "outofmemory", "node_failed", "bootfail", "deadline")
    }
    scraped("twelve", "slurm-jobs", jobs_failed=[0, 10, 2, 2], **others)
    for job_id, state in enumerate(["FAILED"] * 11 + ["TIMEOUT", "COMPLETED", "CANCELLED"]):
        write_run("twelve", 2, job_id, state, 1, 15)

    # worker-0 runs out between scrapes. worker-1 fills up with cache. On worker-2 a job meets its limit.
    for node, used, peak, kills in (
        ("worker-0", 10, [20, 20, 100, 100, 100], [0, 0, 1, 1, 1]),
        ("worker-1", 77, [100] * 5, [0] * 5),
        ("worker-2", 10, [50] * 5, [2] * 5),
    ):
        for name, values in (("memory_bytes", [used] * 5), ("memory_limit_bytes", [100] * 5)):
            write("oom", f"sind_node_{name}", values, node=node)
        write("oom", "sind_node_memory_peak_bytes", peak, node=node)
        write("oom", "sind_node_oom_kills_total", kills, node=node)

    # A series without a mark of staleness lingers for 30 steps.
    for node, state, reason, steps in (("worker-0", "drained", "fan", 3), ("worker-1", "down", "dead", 40)):
        write("reasons", "sind_slurm_node_state", [None, *[1] * steps], node=node, state=state, reason=reason)
        write("reasons", "sind_slurm_node_responding", [int(state != "down")] * 41, node=node)
    write("reasons", "sind_slurm_jobs_pending", [None, 2, 7, 1], partition="all", reason="Resources")
    write("reasons", "sind_slurm_jobs_pending", [None] * 39 + [3, 1], partition="all", reason="BeginTime")
    midnight = T0 - T0 % 86400
    write("midnight", "slurm_last_proc_req_start", [midnight - 99, midnight + 1, T0 + 15])


def write_peaks():
    """Over three hours, in which each odd value lasts for one scrape that no step of a chart falls on."""

    def once(usual, odd):
        return [odd if index == 500 else usual for index in range(1200)]

    write("peaks", "sind_cluster_scrape_interval_seconds", once(STEP, STEP))
    write("peaks", "sind_node_memory_bytes", once(10, 900), node="worker-0")
    write("peaks", "sind_node_cpu_seconds_total", [0] * 500 + [30] * 700, node="worker-0")
    probe = {"job": "sind-probe", "service": "slurmd", "check": "readyz"}
    write("peaks", "probe_success", once(1, 0), node="worker-0", **probe)


def write_cases():
    write_peaks()
    write_jobs()
    write_fabric()
    write_states()
    write_namesakes()
    for cluster in ("states", "resets", "young", "hidden", "gap", "memory", "takeover", "probes", "failures"):
        write(cluster, "sind_cluster_scrape_interval_seconds", [STEP] * 45)
    write("quick", "sind_cluster_scrape_interval_seconds", [1])
    write("slow", "sind_cluster_scrape_interval_seconds", [90])
    write("plain", "sind_cluster_scrape_interval_seconds", [15])

    def totals(cluster, submitted, reset_at, node="controller"):
        scraped(
            cluster, "slurm-scheduler", node, sdiag_jobs_submitted=submitted, last_proc_req_start=reset_at
        )

    totals("resets", [40, 55, 3, 9], [T0 - 99, T0 - 99, T0 + 15, T0 + 15])
    totals("young", [40, 55, 3, 9], [T0 - 99, T0 - 99, 0, T0 + 15])
    totals("hidden", [2, 2, 5, 5], [T0 - 99, T0 - 99, T0 + 15, T0 + 15])
    totals("gap", [7, 8, *[None] * 40, 9], [T0 - 99, T0 - 99, *[None] * 40, T0 - 99])

    scraped("memory", "slurm-nodes", nodes=[1])
    for name, value in (("memory_bytes", 512), ("memory_alloc_bytes", 256)):
        write(
            "memory", f"slurm_node_{name}", [value], node="worker-0", job="slurm-nodes", instance="controller"
        )
    write("memory", "sind_node_memory_bytes", [268435456], node="worker-0")
    write("memory", "sind_node_memory_limit_bytes", [536870912], node="worker-0")

    # The primary is not scraped again after the second step, so its series linger.
    backup = "controller-backup"
    scraped("takeover", "slurm-jobs", jobs_running=[5, 5], jobs_pending=[1, 1])
    scraped(
        "takeover", "slurm-jobs", backup, jobs_running=[None, None, 2, 2], jobs_pending=[None, None, 4, 4]
    )
    totals("takeover", [1, 6], [T0 - 99] * 2)
    totals("takeover", [None, None, 1, 3], [None, None, T0 - 98, T0 - 98], backup)
    write("takeover", "slurm_sched_stats_timestamp", [T0, T0 + 10])
    write("takeover", "slurm_sched_stats_timestamp", [None, None, T0 + 20, T0 + 30], node=backup)
    write("takeover", "sind_node_power_action_timestamp_seconds", [T0 - 500, *[T0 + 8.25] * 3], action="cut")

    for node, service, check, values in (
        ("controller", "slurmctld", "livez", [1, 0, 0, 1]),
        ("controller", "slurmctld", "readyz", [1, 0, 0, 1]),
        (backup, "slurmctld", "livez", [1, 1, 1, 1]),
        (backup, "slurmctld", "readyz", [0, 0, 1, 0]),
        ("db", "slurmdbd", "tcp", [1, 0, 1, 1]),
        ("worker-0", "slurmd", "readyz", [1, 1, 1, 0]),
    ):
        write("probes", "probe_success", values, node=node, job="sind-probe", service=service, check=check)

    others = ("outofmemory", "node_failed", "bootfail", "deadline")
    zeros = {f"jobs_{name}": [0] * 4 for name in others}
    scraped("failures", "slurm-jobs", jobs_failed=[0, 2, 2, 0], jobs_timeout=[0, 0, 1, 0], **zeros)


class Loopback:
    """Has the `post` of ServiceClient."""

    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def post(self, service, path, form, *, timeout):
        with requests.Session() as session:
            session.trust_env = False
            reply = session.post(self.url + path, data=form, timeout=timeout)
        return Reply(reply.status_code, reply.content)


@pytest.fixture(scope="module")
def metrics(images):
    write_cases()
    text = "".join(f"{line}\n" for lines in SAMPLES.values() for line in lines) + "# EOF\n"
    script = (
        "promtool tsdb create-blocks-from openmetrics /tmp/samples /prometheus && "
        "exec prometheus --config.file=/dev/null --storage.tsdb.path=/prometheus"
    )
    server = DockerContainer(images.own("prometheus"), command=["-c", script], entrypoint="sh")
    server.ports["9090/tcp"] = ("127.0.0.1", None)
    with server.with_copy_into_container(text.encode(), "/tmp/samples"):
        eventually(lambda: b"Server is ready" in b"".join(server.get_logs()))
        yield PrometheusMetrics(Loopback(server.get_exposed_port(9090)))


@pytest.fixture(scope="module")
def figures(metrics):
    def between(cluster, first, last):
        """From just after the step `first` up to the step `last`."""
        scope = Scope("sind", cluster, T0 + first * STEP, T0 + last * STEP)
        return LazyFigures(
            metrics, scope, lambda: msgspec.to_builtins(report.build(metrics, FakeLogs(), scope))
        )

    return between


def test_a_long_period_keeps_a_peak_and_a_failure_of_one_scrape(figures):
    long, short = figures("peaks", -2402, 1198), figures("peaks", 490, 520)
    for title, extreme in (("Memory used", max), ("CPU used", max), ("Probes over time", min)):
        (coarse,), (fine,) = (found.chart(title).values() for found in (long, short))
        assert extreme(value for value in coarse if value is not None) == extreme(fine), title
    assert [found.panels["Memory used"]["data"]["stack"] for found in (long, short)] == [False, True]
    assert long.panels["Memory used"]["note"] == "Shows the highest value of every 60 s."
    assert not [title for title, panel in long.panels.items() if panel["error"]]


@pytest.mark.parametrize(("run", "kinds"), [("state", KINDS | HIDDEN), ("older", KINDS)])
def test_each_node_counts_once_and_is_usable_only_if_it_can_run_a_job(metrics, run, kinds):
    axis = Axis(T0, STEP, 1)
    panels = {panel.title: panel for panel in load.builtin()[0].dashboard.panels}

    def shown(cluster, title):
        sampler = Sampler(metrics, Scope("sind", cluster, axis.start, axis.end))
        series = {query.name: sampler.over(query.query, axis) for query in panels[title].queries}
        return {name: found[0].values[0] for name, found in series.items() if found and found[0].values[0]}

    for index, (state, kind) in enumerate(kinds.items()):
        assert shown(f"{run}-{index}", "Nodes by state") == Counter(["idle", kind]), state
        usable = 1 + (kind in ("idle", "busy"))
        assert shown(f"{run}-{index}", "Usable nodes") == {"usable": usable, "total": 2}, state


def test_one_of_two_idle_nodes_is_drained(figures):
    found = figures("states", -1, 0)
    assert found.stat("Usable nodes") == {"usable": 1, "total": 2}
    assert found.stat("Nodes out of service") == {"down": 0, "drained": 1}
    assert found.last("Nodes by state") == {"idle": 1, "drained": 1}
    assert found.findings == {("Nodes out of service", "drained"): 1}


def test_after_a_takeover_the_nodes_are_as_the_backup_has_them(figures):
    found = figures("takeover", 0, 3)
    assert found.stat("Usable nodes") == {"usable": 0, "total": 2}
    assert found.last("Nodes by state") == {"down": 1, RESTING: 1}


def test_a_cluster_is_not_mixed_with_its_deleted_namesake(figures):
    found = figures("again", -1, 7)
    assert [(event["time"] - T0, event["kind"]) for event in found.report["events"]] == [
        (10, "Takeovers"),
        (55, "Scheduler resets"),
        (70, "Takeovers"),
    ]
    table = found.panel("Runs")["data"]
    rows = [dict(zip((each["name"] for each in table["columns"]), row, strict=True)) for row in table["rows"]]
    assert {row["Cluster created"]: (row["Wait"], row["Elapsed"]) for row in rows} == {
        "first": (1, 5),
        "second": (3, 7),
    }


@pytest.mark.parametrize("cluster", ["resets", "young"], ids=["plain", "scraped in its first second"])
def test_a_total_that_goes_back_to_zero_keeps_growing_and_the_reset_is_marked(figures, cluster):
    found = figures(cluster, 0, 3)
    assert found.stat("Jobs in this period") == {"submitted": 24}
    assert found.chart("Jobs submitted and started") == {"submitted": [15, 3, 6]}
    assert [(event["time"], event["kind"]) for event in found.report["events"]] == [
        (T0 + 15, "Scheduler resets")
    ]


@pytest.mark.parametrize(
    ("cluster", "first", "last", "submitted"),
    [("resets", -1, 3, 64), ("hidden", 0, 3, 5), ("gap", 0, 42, 2), ("takeover", 0, 3, 8)],
    ids=["before the first scrape", "a reset without a fall", "a long gap without a reset", "a takeover"],
)
def test_each_submitted_job_counts_once(figures, cluster, first, last, submitted):
    found = figures(cluster, first, last)
    assert found.stat("Jobs in this period") == {"submitted": submitted}
    assert sum(filter(None, found.chart("Jobs submitted and started")["submitted"])) == submitted


def test_slurms_mebibytes_and_the_cgroups_bytes_agree(figures):
    found = figures("memory", -1, 0)
    shown = found.panel("Memory allocated")["data"]["figures"]
    assert [(each["value"], each["unit"]) for each in shown] == [(256, "MiB"), (512, "MiB")]
    table = found.panel("Nodes now")["data"]
    cells = zip(table["columns"], table["rows"][0], strict=True)
    assert {column["name"]: (cell, column["unit"]) for column, cell in cells if cell and column["unit"]} == {
        "Memory used": (256 * 2**20, "bytes"),
        "Memory allocated": (256, "MiB"),
        "Memory limit": (512 * 2**20, "bytes"),
        "Of limit": (0.5, "ratio"),
    }


def test_the_old_controllers_lingering_series_do_not_count(figures):
    found = figures("takeover", -1, 3)
    assert list(found.stat("In control")) == ["controller-backup"]
    assert found.stat("Jobs") == {"running": 2, "pending": 4}
    assert found.chart("Jobs by state")["running"] == [5, 5, 2, 2]
    assert [(event["time"] - T0, event["text"]) for event in found.report["events"]] == [
        (8.25, "power cut: controller"),
        (20, "controller-backup took control"),
    ]


def test_a_standby_is_no_fault_unless_nobody_is_in_control(figures):
    calm, lost, after = (figures("probes", -1, last) for last in (0, 1, 3))
    assert calm.table("Probes") == {
        "controller": {"slurmctld": "ready"},
        "controller-backup": {"slurmctld": "standby"},
        "db": {"slurmdbd": "listening"},
        "worker-0": {"slurmd": "ready"},
    }
    assert calm.findings == {}
    assert lost.table("Probes")["controller-backup"] == {"slurmctld": "not ready"}
    assert lost.stat("Services") == {"down": 2, "not ready": 1, "came back": 0}
    assert after.stat("Services") == {"down": 1, "not ready": 0, "came back": 2}


def test_failures_that_slurm_has_forgotten_are_still_a_finding(figures):
    assert figures("failures", -1, 0).stat("Failed jobs") == {"in this period": 0}
    assert figures("failures", -1, 3).findings == {("Failed jobs", "or more"): 3}


def test_with_the_jobs_records_the_number_of_failures_is_exact(figures):
    assert figures("twelve", -1, 3).findings == {("Failed jobs", "in this period"): 12}
    assert figures("twelve", 2, 3).stat("Failed jobs") == {"in this period": 0}


def test_a_job_that_is_slow_to_die_is_completing_and_a_task_has_slurms_id(figures):
    found = figures("dying", 0, 12)
    words = {state["value"]: state["text"] for state in found.panel("Each job")["data"]["states"]}
    bars = {name: [words.get(value) for value in values] for name, values in found.chart("Each job").items()}
    assert list(bars) == ["worker-0 job 3_77", "worker-0 job 9"]
    assert [bars["worker-0 job 3_77"][at] for at in (15, 35, 55)] == [
        "cancelled or requeued",
        *["completing"] * 2,
    ]
    assert [bars["worker-0 job 9"][at] for at in (35, 55, 95)] == ["completing", "completing", "running"]
    assert found.chart("Jobs by state")["completing"][1:6] == [0, 2, 2, 2, 0]


def test_a_requeued_jobs_next_run_is_running_although_other_jobs_are_always_completing(figures):
    found = figures("rerun", 0, 19)
    words = {state["value"]: state["text"] for state in found.panel("Each job")["data"]["states"]}
    (values,) = found.chart("Each job").values()
    assert [words[values[at]] for at in (35, 150)] == ["completing", "running"]


def test_the_time_for_which_a_job_was_suspended_does_not_count(figures):
    found = figures("dying", 0, 12)
    runs = found.table("Runs")
    assert (runs["3_77"]["Elapsed"], runs["3_77"]["CPU use"], runs["9"]["Elapsed"]) == (8, 0.5, 20)
    assert list(found.stat("CPU time used of allocated").values()) == [0.5]


def test_the_node_that_ran_out_of_memory_is_the_fullest_in_that_period_only(figures):
    whole, after = figures("oom", -1, 4), figures("oom", 3, 4)
    assert whole.stat("Fullest node") == {"of memory on worker-0": 1}
    assert whole.stat("Killed for lack of memory") == {"on worker-0": 1, "on worker-2": 2}
    assert after.stat("Fullest node") == {"of memory on worker-1": 0.77}
    assert after.stat("Killed for lack of memory") == {"processes": 0}


def test_the_reasons_of_nodes_and_jobs_cover_the_period(figures):
    found = figures("reasons", 0, 40)

    def at(step):
        return 1000 * (T0 + step * STEP)

    assert found.rows("Why nodes are out") == [
        ["worker-0", "drained", "fan", 0, at(1), at(3)],
        ["worker-1", "down", "dead", 1, at(1), None],
    ]
    assert found.rows("Why jobs wait") == [
        ["all", "BeginTime", 1, 3, at(39), None],
        ["all", "Resources", 0, 7, at(1), at(3)],
    ]
    assert sorted(found.events) == ["worker-0 out of service: fan", "worker-1 out of service: dead"]


def test_the_reset_of_slurms_totals_at_midnight_is_no_event(metrics):
    (resets,) = (mark for mark in load.annotations() if mark.name == "Scheduler resets")
    sampler = Sampler(metrics, Scope("sind", "midnight", T0, T0 + 2 * STEP))
    (series,) = sampler.over(resets.query, sampler.axis("timeseries"))
    assert series.values == [None, T0 + 15]


def test_the_links_figures_are_exact_and_a_counters_past_is_not_counted(figures):
    found = figures("links", -1, 9)
    assert found.stat("ECN marks") == {"IP packets": 63}
    assert found.stat("TCP in this period") == {
        "retransmitted": 117,
        "of them needless": 27,
        "out of order": 36,
    }
    assert found.findings == {("NIC errors", "on interfaces"): 27}
    assert found.rows("Errors and drops of interfaces") == [
        ["worker-1", "eth0", "receive_drops", 45],
        ["worker-1", "eth0", "receive_errors", 9],
        ["worker-1", "eth0", "transmit_errors", 18],
        ["worker-2", "eth0", "transmit_drops", 9],
    ]
    assert found.last("ECN marks by receiver") == {"worker-0": 42}
    assert found.last("NIC errors by node") == {"worker-1": 18}
    assert found.last("Retransmits by node") == {"worker-0": 60}
    assert found.last("Retransmitted share") == {"worker-0": 0.01}
    assert found.last("Out-of-order segments") == {"worker-0": 24}
    assert found.last("Dropped packets") == {"worker-1 eth0": 30, "worker-2 eth0": 6}
    assert found.last("Received by link")["worker-0 eth0"] == 3 * MB
    assert found.last("Sent by link")["worker-0 eth0"] == MB
    assert found.rows("Interfaces now")[1:4:2] == [
        ["worker-0", "eth0", 3 * MB, MB, 300, 0],
        ["worker-2", "eth0", 0, MB, 0, 120],
    ]
    assert figures("links", 4, 9).stat("ECN marks")["IP packets"] == 35
    assert figures("rebooted", -1, 9).stat("ECN marks") == {"IP packets": 35}


def test_imbalance_is_among_the_busy_workers_and_needs_two(figures):
    found, lonely = figures("links", -1, 9), figures("lonely", -1, 9)
    assert found.stat("Imbalance") == {"of the mean, on worker-0": 2}
    assert found.last("Busiest link against the mean") == {"workers' links": 2}
    assert (lonely.stat("Imbalance"), lonely.chart("Busiest link against the mean")) == ({}, {})


def test_mlx5s_counters_show_by_priority_and_direction_and_no_pause_counts_twice(figures):
    found = figures("mlx5", -1, 9)
    assert found.stat("Pauses") == {"frames": 9 * 113}
    assert found.last("Pauses by port") == {
        "host ens1 priority 3 received": 600,
        "host ens1 priority 7 received": 12,
        "host ens1 priority 3 sent": 60,
        "host ens1 link sent": 6,
    }
    assert found.last("Lost at the adapter") == {"host ens1 discards": 18, "host ens1 CRC errors": 24}
    assert found.last("Use of RDMA ports") == {
        "host mlx5_0/1 received": 0.3,
        "host mlx5_0/1 sent": 0.6,
        "host mlx5_1/1 received": 0.1,
        "host mlx5_1/1 sent": 0.2,
    }
    assert found.last("Busiest link against the mean") == {"RDMA ports": 1.5}
    assert found.findings == {("Versions in use", "of a driver"): 2}


def test_the_rank_that_the_others_wait_for_stands_out_and_a_hang_is_no_fast_step(figures):
    found = figures("steps", -1, 9)
    first, second = "job 7 rank 0 on worker-0", "job 7 rank 1 on worker-1"
    assert found.stat("Step time") == {"in job 7": 0.5}
    assert found.rows("Steps by job") == [
        ["7", 2, 200, 0.5, 3, 0.5, 1.6],
        ["8", 1, 4, 0.25, None, None, None],
        ["9", 1, 0, None, None, None, None],
    ]
    assert found.rows("Ranks")[:2] == [
        ["7", "0", "worker-0", 200, 0.5, 0.1, 0.8],
        ["7", "1", "worker-1", 200, 0.5, 0.4, 0.2],
    ]
    assert {name: set(values) for name, values in found.chart("Step time by job").items()} == {
        "job 7": {None, 0.5}
    }
    assert found.last("Step time by rank") == {first: 0.5, second: 0.5}
    assert found.last("Own work by rank") == {first: 0.1, second: 0.4}
    assert found.last("Time in communication") == {"job 7": 0.5}
    assert found.chart("Latest step")["job 7"][:3] == [0.5, 3, 0.5]
    assert found.last("Throughput by rank") == {first: 120, second: 120}
    assert found.chart("Throughput by rank")["job 8 rank 0 on worker-1"][-1] == 0
    assert found.last("Traffic of the jobs' nodes") == {"worker-0": 3 * MB}
    assert found.last("Retransmits of the jobs' nodes") == {"worker-0": 60}


def test_nothing_measured_is_never_shown_as_zero(figures):
    found = figures("absent", 0, 3)
    assert [title for title, panel in found.panels.items() if panel["data"]] == ["Logged in this period"]
    assert found.report["warnings"][0].startswith("no data at the end of the period for: In control, ")


@pytest.mark.parametrize(
    ("cluster", "seconds"),
    [("quick", [1, 1, 1]), ("slow", [120] * 3), ("plain", [15, 30, 60]), ("absent", [15, 30, 60])],
)
def test_grafanas_hidden_variables_give_the_clusters_intervals(metrics, cluster, seconds):
    found = []
    for variable in json.loads(grafana.builtin()["sind-cluster.json"])["templating"]["list"][2:]:
        promql = interpolate(variable["query"]["query"].removeprefix("query_result"), cluster=cluster)
        (series,) = metrics.instant(promql, T0)["result"]
        found.append(int(re.search(variable["regex"].strip("/"), f"{{}} {series['value'][1]} {T0}000")[1]))
    assert found == seconds
