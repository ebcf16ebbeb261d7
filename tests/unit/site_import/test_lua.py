"""What is left of a site's Lua. tests/docker/test_import.py runs it in its sandbox."""

import shutil
import subprocess

import pytest

from sind_monitoring.api import InputError
from sind_monitoring.config.load import load

MAIN = "JobSubmitPlugins=lua\nSlurmctldHost=head.site.invalid(192.0.2.1)"


def texts(site):
    return {name: file["text"] for name, file in site.document["slurm"].get("files", {}).items()}


@pytest.fixture
def cleaned(imported):
    return lambda script: texts(imported(MAIN, {"job_submit.lua": script}, workers=1))["site-job_submit.lua"]


@pytest.mark.parametrize(
    "script",
    [
        'if job.partition == "gpu" and job.gres:match("gres[:/]gpu:(%d+)") then job.qos = "long" end',
        'local sizes = { "c5.24xlarge", "1g.5gb", "gres/gpu" } local n = 7 / 2 - -1',
        'slurm.log_user("e.g. use --time, and/or see job_desc.time_limit in job.sh\\n") return [[--]]',
        'for key in pairs(t) do if key == "account" then f = io.open("/etc/passwd") end end',
        'io.popen("/usr/bin/getent passwd " .. uid .. " | cut -d: -f1") io.popen(("id -Gn %d"):format(uid))',
    ],
)
def test_policy_stays_as_it_is(cleaned, script):
    assert cleaned(script) == script


@pytest.mark.parametrize(
    ("script", "left"),
    [
        ("#!/opt/lua\na = 1 -- x\n--[==[ x\n]] ]==]\nb = 2", "\na = 1\n\n\nb = 2"),
        ('a = "see https://wiki.site.invalid/x or help@site.invalid"', 'a = "see removed or removed"'),
        ('a = "at\\n/gpfs/home, 192.0.2.7, 2001:db8::1"', 'a = "at\\n/removed, removed, removed"'),
        (
            'a = {"n1", "n2", "head", "^ldap%.site%.invalid$"}',
            'a = {"worker-0", "removed", "removed", "^removed$"}',
        ),
        (
            'db_password = "open sesame" t["token"] = [[a\nb]]',
            'db_password = "removed" t["token"] = "removed"\n',
        ),
        ('a = "password=sesame"', 'a = "password=removed"'),
        ('ldap_host = "ldap1"', 'ldap_host = "removed"'),
    ],
)
def test_hosts_paths_and_secrets_go_and_lines_keep_their_numbers(cleaned, script, left):
    assert cleaned(script) == left


@pytest.mark.parametrize(
    "reaching",
    [
        'local command = "mysql -psesame" io.popen(command)',
        'os.execute(string.format("check %s sesame", job.name))',
        'local run = os["execute"] run("sesame")',
        'require("luasql.mysql").mysql():connect("db", "me", "sesame")',
        'local ok, ldap = pcall(require, "lualdap") ldap.login("sesame")',
        'dofile("/opt/site/db.lua") connect("sesame")',
    ],
)
def test_a_script_that_reaches_out_keeps_only_strings_with_a_plain_purpose(cleaned, reaching):
    policy = (
        'QOS_LIST = {"a", "b"} if job.name == "x" then slurm.log_user("no") job.partition = "y" end f("p")'
    )
    left = cleaned(f"{policy}\n{reaching}")
    assert left.startswith(policy)
    assert "sesame" not in left


@pytest.mark.skipif(not shutil.which("lua5.1"), reason="needs lua5.1")
@pytest.mark.parametrize(
    ("command", "told"),
    [
        ('"getent passwd " .. uid .. " | cut -d: -f1"', "root\n0\n"),
        ('string.format("/usr/bin/id -un %d", uid)', "root\n0\n"),
        ('"id -un " .. uid .. job.name', "job_submit.lua refused after it asked for a program, which a"),
        ('"ldapsearch " .. uid', "job_submit.lua refused after it asked for a program, which a"),
    ],
)
def test_the_sandbox_looks_up_a_user_and_runs_nothing_else(imported, tmp_path, command, told):
    script = f"""function slurm_job_submit(job, uid)
        local name = io.popen({command}):read("*l")
        if not name then return slurm.ERROR end
        slurm.log_user(name) return slurm.SUCCESS
    end"""
    for name, text in texts(imported(MAIN, {"job_submit.lua": script})).items():
        (tmp_path / name).write_text(text.replace("/etc/slurm", str(tmp_path)))
    slurm_double = """
        slurm = {SUCCESS = 0, ERROR = -1, log_user = function(...) print(string.format(...)) end}
        dofile("job_submit.lua") print(slurm_job_submit({name = "; echo ran"}, 0))"""
    assert subprocess.check_output(["lua5.1", "-e", slurm_double], cwd=tmp_path, text=True).startswith(told)


def test_a_script_can_be_read_and_edited_in_the_cluster_file(imported, tmp_path):
    site = imported(MAIN, {"job_submit.lua": '\n\tif a then \t\n\t\tslurm.log_user("caf\xe9") -- x\n\tend\n'})
    assert '\n                slurm.log_user("caf\xe9")\n' in site.text()
    loaded = load(str(site.save(tmp_path / "site.yaml"))).slurm.files
    assert {name: file.text for name, file in loaded.items()} == texts(site)


def test_the_sites_modules_come_along_and_no_others(imported):
    files = {
        "job_submit.lua": 'require "rules.gpu" dofile("/etc/slurm/limits.lua") job.qos = "auto"',
        "lua/rules/gpu.lua": 'require("job_submit") -- sesame',
        "limits.lua": "",
        "unused.lua": "",
    }
    site = imported(MAIN, files)
    assert {name for name in texts(site) if name.startswith("site-")} == {
        *("site-job_submit.lua", "site-rules.gpu.lua", "site-limits.lua")
    }
    assert "sesame" not in "".join(texts(site).values())
    assert site.document["qos"] == ["auto"]


def test_the_qos_that_a_script_gives_out_are_made_unless_a_dump_defines_the_sites(imported):
    script = """
        local colours = {"red"}
        local fallback = "b"
        local qos_password = "sesame"
        local by_size_qos = {small = "c", "d"}
        local function classify(job) if job.big then return "e" end return "part-" .. job.name end
        local function greeting() return "hello" end
        job.qos = classify(job) job.qos = fallback job.name = "x"
    """
    assert imported(MAIN, {"job_submit.lua": script}).document["qos"] == ["b", "c", "d", "e"]
    assert imported(MAIN, {"a.cfg": "QOS - 'b'\nCluster - 'c'"}).document["qos"] == ["b"]


@pytest.mark.parametrize(
    "line", ["goto next", "::next::", "a = b & 1", "a = ~b", "a = b // 2", "local a <const> = 1"]
)
def test_syntax_that_the_image_lacks_is_pointed_out(imported, line):
    site = imported(MAIN, {"job_submit.lua": f'x = a ~= b and a < b or "a & b" -- |\n{line}'})
    assert "job_submit.lua:2 syntax of Lua 5.2 or later" in site.summary()
    assert texts(site)["job_submit.lua"].endswith('("job_submit", true)\n')


def test_a_script_that_no_plugin_loads_is_left_out(imported):
    site = imported("", {"job_submit.lua": ""})
    assert texts(site) == {}
    assert "JobSubmitPlugins does not name lua" in site.summary()


def test_an_open_string_is_refused_with_its_place(cleaned):
    with pytest.raises(InputError, match=r"job_submit\.lua:2: a string or a comment does not end"):
        cleaned('a = 1\nb = "x\n')
