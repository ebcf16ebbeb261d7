import shutil
import time

import pytest

from sind_monitoring.exporter import cgroups, files
from sind_monitoring.exporter.figures import NodeFigures
from sind_monitoring.exporter.meter import Meter
from tests.unit.exporter.synthetic_host import MIB, SCOPE, SLURMD, WORKER, SyntheticHost

SLUID = "s5K1KKYAYG5D00"


@pytest.fixture
def host(tmp_path):
    return SyntheticHost(tmp_path)


def test_a_real_workers_tree(host):
    host.unpack_capture()
    node = host.measure()

    assert node.up
    assert node.usage.memory_limit_bytes == 1024 * MIB
    assert node.usage.cpu_limit_cores is None
    assert node.usage.processes == 13
    assert (node.usage.io_read_bytes_total, node.usage.io_written_bytes_total) == (17207296, 24788992)
    assert set(node.units) == {
        *("init.scope", "dbus.service", "munge.service", "slurmd.service", "worker-0_slurmstepd.scope"),
        *("systemd-journald.service", "systemd-logind.service"),
    }
    assert sum(unit.processes for unit in node.units.values()) == 13

    assert list(node.jobs) == ["1"]
    job = node.jobs["1"]
    assert job.memory_bytes == 144166912 - 28942336
    assert 100 * MIB < job.memory_bytes < 115 * MIB
    assert (job.memory_limit_bytes, job.memory_peak_bytes) == (200 * MIB, 163975168)
    assert (job.cpu_seconds_total, job.processes, job.oom_kills_total) == (2.371357, 6, 0)
    # That job's cgroup had no io controller.
    assert job.io_written_bytes_total is None


@pytest.mark.parametrize("scope", ["slurmstepd.scope", "worker-0_slurmstepd.scope"])
@pytest.mark.parametrize(
    "place",
    [
        "system.slice/docker-{}.scope",
        "docker/{}",
        "user.slice/user-1000.slice/user@1000.service/user.slice/docker-{}.scope",
        "limited.slice/limited-docker.slice/docker-{}.scope",
        "actions_job/{}",
    ],
)
def test_a_job_is_found_in_every_layout(tmp_path, place, scope):
    host = SyntheticHost(tmp_path, place=place)
    host.process(20, cgroup=f"system.slice/{scope}/job_7/step_0/user/task_0")
    assert list(host.measure().jobs) == ["7"]


def test_a_folder_named_by_sluid_gets_the_id_from_its_slurmstepd(host):
    host.process(10, cgroup=f"{SCOPE}/system", name="slurmstepd", title="slurmstepd infinity", uid=0)
    host.step(20, "42.batch", f"{SCOPE}/job_42/step_batch/slurm")
    host.step(30, "9.batch", f"{SCOPE}/{SLUID}/step_batch/user/task_0")
    host.step(31, "43.extern stepmgr", f"{SCOPE}/{SLUID}/step_extern/slurm")
    assert {key: job.processes for key, job in host.measure().jobs.items()} == {"42": 1, "43": 2}


def test_without_the_hosts_pids_a_sluid_stands_for_the_id_and_start_times_are_absent(host):
    host.write(f"{SCOPE}/{SLUID}/step_0/slurm", {"cgroup.procs": "0\n0\n"})
    node = host.measure()
    assert node.jobs[SLUID].processes == 2
    assert node.usage.start_time_seconds is None


def test_neither_a_title_nor_a_folder_of_its_own_makes_a_job(host):
    host.step(20, "1.batch", f"{SCOPE}/job_1/step_batch/slurm")
    host.step(21, "2.batch", f"{SCOPE}/job_1/step_batch/user/job_3")
    host.step(22, "4.batch", "user.slice/user@1000.service/app.slice/slurmstepd.scope/job_4")
    assert list(host.measure().jobs) == ["1"]


def test_jobs_are_followed_through_proc_when_slurm_makes_no_cgroups(host):
    host.step(20, "1.batch", anonymous=2, cpu=1)
    host.process(21, 20, anonymous=100, cpu=2)
    job = host.measure().jobs["1"]
    assert (job.memory_bytes, job.cpu_seconds_total, job.processes) == (102 * MIB, 3, 2)


def test_charged_and_unreclaimable_memory_are_told_apart(host):
    host.step(20, "1.batch", f"{SCOPE}/job_1")
    stat = f"anon {50 * MIB}\nfile {240 * MIB}\nshmem {40 * MIB}\ninactive_file {150 * MIB}\n"
    host.write(f"{SCOPE}/job_1", {"memory.current": 290 * MIB, "memory.stat": stat, "memory.max": "max\n"})
    job = host.measure().jobs["1"]
    assert job.memory_charged_bytes == 290 * MIB
    assert job.memory_unreclaimable_bytes == 90 * MIB
    assert job.memory_bytes == 140 * MIB
    assert job.memory_limit_bytes is None


@pytest.mark.parametrize(
    ("quota", "cpus", "cores"),
    [
        ("150000 100000", "", 1.5),
        ("max 100000", "0-2,5", 4),
        ("200000 100000", "3", 1),
        ("max 100000", "", None),
    ],
)
def test_the_cpu_limit_is_the_lower_of_quota_and_set(host, quota, cpus, cores):
    host.process(20)
    host.write(SLURMD, {"cpu.max": f"{quota}\n", "cpuset.cpus": f"{cpus}\n"})
    assert host.measure().units["slurmd.service"].cpu_limit_cores == cores


def test_io_through_a_stacked_device_is_counted_once(host, tmp_path, monkeypatch, request):
    (tmp_path / "block/253:1/slaves/nvme0n1p3").mkdir(parents=True)
    (tmp_path / "block/259:0/slaves").mkdir(parents=True)
    monkeypatch.setattr(cgroups, "BLOCK_DEVICES", str(tmp_path / "block"))
    cgroups.is_stacked.cache_clear()
    request.addfinalizer(cgroups.is_stacked.cache_clear)
    host.process(20)
    lines = "253:1 rbytes=5 wbytes=70 rios=1\n253:1 259:0 rbytes=5 wbytes=70\n8:0 rbytes=1 wbytes=2\n7:0 \n"
    host.write(".", {"io.stat": lines})
    usage = host.measure().usage
    assert (usage.io_read_bytes_total, usage.io_written_bytes_total) == (6, 72)


def test_start_times_are_those_of_the_oldest_processes(host):
    host.process(10, 0, "init.scope", started=100)
    host.process(20, started=130)
    host.process(21, 20, started=150)
    node = host.measure()
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    assert node.usage.start_time_seconds == pytest.approx(booted + 100, abs=1)
    assert node.units["slurmd.service"].start_time_seconds == pytest.approx(booted + 130, abs=1)


def test_a_node_that_is_off_is_down_and_has_no_figures(host):
    assert host.measure() == NodeFigures(up=False)
    host.process(20)
    host.write(".", {"cgroup.events": "populated 1\nfrozen 1\n"})
    assert (host.measure().up, host.measure().frozen, host.meter.sees(WORKER)) == (True, True, True)
    host.end(20)
    assert host.measure() == NodeFigures(up=False)
    assert not host.meter.sees(WORKER)


def test_a_node_is_not_called_down_when_no_container_can_be_seen(tmp_path):
    assert Meter(str(tmp_path), str(tmp_path)).measure(WORKER).up is None


def test_links_are_not_followed(host, tmp_path):
    host.process(20)
    host.write(tmp_path / "elsewhere", {"cgroup.procs": "30\n", "secret": "12345\n"})
    (host.node / "system.slice/linked.service").symlink_to(tmp_path / "elsewhere")
    (host.node / SLURMD / "memory.current").symlink_to(tmp_path / "elsewhere/secret")
    units = host.measure().units
    assert list(units) == ["slurmd.service"]
    assert units["slurmd.service"].memory_charged_bytes is None


def test_the_node_may_vanish_before_any_read(host, monkeypatch):
    """Whatever was read by then is true, and the rest is absent."""
    host.unpack_capture()
    reads, real_read, whole = [], files.read, host.measure()
    monkeypatch.setattr(files, "read", lambda path, *limit: reads.append(path) or real_read(path, *limit))
    host.measure()
    assert len(reads) > 100
    for last in range(len(reads)):
        left = iter(range(last))

        def read_until_gone(path, *limit, left=left):
            if next(left, None) is None and host.node.exists():
                shutil.move(host.node, host.cgroups / "gone")
            return real_read(path, *limit)

        monkeypatch.setattr(files, "read", read_until_gone)
        node = host.measure()
        shutil.move(host.cgroups / "gone", host.node)
        for key, job in node.jobs.items():
            assert job.memory_bytes in (None, whole.jobs[key].memory_bytes)
            assert job.cpu_seconds_total in (None, whole.jobs[key].cpu_seconds_total)
