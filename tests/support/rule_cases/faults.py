"""Cases for a daemon that is down, an OOM kill, a silent collector and lost lines."""

from tests.support.rule_cases.story import NODES, WORKERS, Cases, alert

CASES = Cases()
KILLS = "sind_node_oom_kills_total"
LOST = "sind_node_log_lines_lost"
KILLED = alert("SindOOMKill", node="worker-1")


def down(service, node="worker-1"):
    return alert("SindDaemonDown", node=node, service=service)


def probe(story, value, node="worker-1", service="slurmd", check="readyz", **span):
    story.set("probe_success", value, **span, job="sind-probe", node=node, service=service, check=check)


def probed(story):
    story.set("up", 1, 0, job="sind-probe")
    for check in ("livez", "readyz"):
        probe(story, 1, "controller", "slurmctld", check, since=0)
    for node in WORKERS:
        probe(story, 1, node, since=0)
    for node in NODES:
        story.set("sind_unit_processes", 1, 0, node=node, unit="munge.service")
        story.set(KILLS, 0, 0, node=node)


def join(story, node):
    story.set("sind_node_up", 1, 0, node=node)
    story.set("sind_unit_processes", 1, 0, node=node, unit="munge.service")


def switch_off(story, node="worker-1"):
    probe(story, 0, node)
    story.drop("sind_unit", node=node)
    story.drop("sind_node_start", node=node)
    story.set("sind_node_up", 0, node=node)


@CASES.quiet
def a_healthy_cluster(story):
    probed(story)


@CASES.fires(down("slurmd"))
def slurmd_stops(story):
    probed(story)
    probe(story, 0)


@CASES.fires(down("slurmd"), over=True)
def slurmd_stops_and_comes_back(story):
    probed(story)
    probe(story, 0, until=story.fault + 2 * story.interval + 20)


@CASES.quiet
def one_probe_fails(story):
    probed(story)
    probe(story, 0, until=story.fault + story.interval)


@CASES.fires(down("slurmctld", "controller"))
def slurmctld_stops(story):
    probed(story)
    for check in ("livez", "readyz"):
        probe(story, 0, "controller", "slurmctld", check)


@CASES.quiet
def a_standby_controller(story):
    probed(story)
    join(story, "controller-backup")
    probe(story, 1, "controller-backup", "slurmctld", "livez", since=0)
    probe(story, 0, "controller-backup", "slurmctld", "readyz", since=0)


@CASES.fires(down("munge"))
def munge_stops(story):
    probed(story)
    story.drop("sind_unit", node="worker-1")


@CASES.quiet
def a_scrape_finds_a_node_booting(story):
    probed(story)
    story.set("sind_node_start_time_seconds", story.fault - 1, node="worker-1")
    story.drop("sind_unit", until=story.fault + max(story.interval, 20), node="worker-1")


@CASES.fires(down("mariadb", "db"))
def mariadb_stops(story):
    probed(story)
    join(story, "db")
    probe(story, 1, "db", "slurmdbd", "tcp", since=0)
    story.set("sind_unit_processes", 1, 0, story.fault, node="db", unit="mariadb.service")


@CASES.fires(down("slurmd"))
def a_workers_container_dies(story):
    probed(story)
    switch_off(story)


@CASES.fires(down("slurmd"), over=True)
def sind_power_needs_no_grace(story):
    probed(story)
    switch_off(story)
    story.set("sind_node_power_action_timestamp_seconds", story.fault, node="worker-1", action="cut")
    story.drop(since=story.fault + max(25, 2 * story.interval), node="worker-1")


@CASES.quiet
def a_worker_in_maintenance_is_switched_off(story):
    probed(story)
    switch_off(story)
    story.maintain("worker-1")


@CASES.fires(down("slurmd"))
def maintenance_ends_with_slurmd_down(story):
    probed(story)
    probe(story, 0)
    story.maintain("worker-1", until=story.fault + 2 * story.interval)


@CASES.quiet
def a_worker_is_deleted_slowly(story):
    probed(story)
    switch_off(story)
    story.drop("sind_", story.fault + 25, node="worker-1")
    story.drop("probe_", story.fault + 35 + 2 * story.interval, node="worker-1")


@CASES.quiet
def the_cluster_is_deleted(story):
    probed(story)
    for node in WORKERS:
        switch_off(story, node)
    story.drop("sind_", story.fault + 25)
    story.drop("", story.fault + 35 + 2 * story.interval)


@CASES.fires(KILLED, over=True)
def a_process_is_killed(story):
    probed(story)
    story.set(KILLS, 1, node="worker-1")


@CASES.fires(KILLED, over=True)
def a_kill_comes_before_the_first_scrape(story):
    probed(story)
    story.set("sind_node_start_time_seconds", -1, 0, node="worker-1")
    story.set(KILLS, 1, 0, node="worker-1")


@CASES.quiet
def a_kill_is_long_past(story):
    probed(story)
    story.set(KILLS, 1, 0, node="worker-1")


@CASES.quiet
def a_kill_during_maintenance(story):
    probed(story)
    story.set(KILLS, 1, node="worker-1")
    story.maintain("worker-1", until=story.fault + story.interval + 10)


@CASES.fires(KILLED, over=True)
def a_kill_after_maintenance(story):
    probed(story)
    story.set(KILLS, 1, node="worker-1")
    story.maintain("worker-1", 0, story.fault)


@CASES.fires(alert("SindCollectorSilent", collector="exporter"), down("slurmd"))
def the_exporter_stops_and_so_does_slurmd(story):
    probed(story)
    story.drop("sind_")
    story.set("up", 0, job="sind-exporter")
    probe(story, 0)


@CASES.quiet
def one_scrape_fails(story):
    probed(story)
    story.drop("sind_", until=story.fault + story.interval)
    story.set("up", 0, until=story.fault + story.interval, job="sind-exporter")


@CASES.fires(alert("SindCollectorSilent", collector="probes"))
def the_prober_stops(story):
    probed(story)
    story.drop("probe_")
    story.set("up", 0, job="sind-probe")


@CASES.fires(alert("SindCollectorSilent", collector="all"))
def alloy_stops(story):
    probed(story)
    story.drop(marked=False)


@CASES.fires(alert("SindCollectorSilent", collector="all"), over=True)
def alloy_stops_and_comes_back(story):
    probed(story)
    story.drop(until=story.fault + 360, marked=False)


@CASES.quiet
def alloy_restarts_without_a_deleted_cluster(story):
    probed(story)
    story.drop(marked=False)
    story.set("up", 1, 0, job="sind-exporter", cluster="another")


@CASES.fires(alert("SindLogLinesLost", node="worker-1"), over=True)
def a_flood_costs_lines(story):
    probed(story)
    story.set(LOST, 0, 0, node="worker-1")
    story.set(LOST, 40_000, node="worker-1")


@CASES.fires(alert("SindLogShippingStalled", node="worker-1"))
def a_reader_has_ended(story):
    probed(story)
    story.set("sind_node_log_shipping_stalled", 1, node="worker-1")
