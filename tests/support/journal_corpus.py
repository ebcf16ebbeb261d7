"""Journal entries, each with the unit and level that both stacks must give it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    fields: dict[str, str]
    unit: str
    level: str


def sent(unit, message, level, priority=6):
    return Entry({"_SYSTEMD_UNIT": unit, "PRIORITY": str(priority), "MESSAGE": message}, unit, level)


def about(unit, message, level, priority=6):
    fields = {"_SYSTEMD_UNIT": "init.scope", "UNIT": unit, "PRIORITY": str(priority), "MESSAGE": message}
    return Entry(fields, unit, level)


CTLD, SLURMD, DB = "slurmctld.service", "slurmd.service", "mariadb.service"
AT = "[2026-12-25T02:04:06.925]"

# One for each LogTimeFormat.
STAMPS = [
    AT,
    "[2026-12-25T02:04:06]",
    "[2026-12-25T02:04:06.925+01:00]",
    "[2026-12-25T02:04:06-08:00]",
    "[2026-12-25T02:04:06Z]",
    "[48211]",
    "[Dec 25 02:04:06]",
    "[Dec  5 02:04:06.925113    87 sched_agent  0x7f3a5c1fe6c0]",
    "[Dec 30 02:04:06.25         9 worker[3]    0x7f3a5c1fe6c0]",
    "[Dec 30 02:04:06.925113 123456 p-10.0.0.2:6817 0x7f3a5c1fe6c0]",
]

SLURM = [
    *(sent(CTLD, f"{stamp} error: Configured MailProg is invalid", "err") for stamp in STAMPS),
    *(sent(CTLD, f"{stamp} Running as primary controller", "info") for stamp in STAMPS),
    sent(CTLD, f"{AT} fatal: Unable to process configuration file", "crit"),
    sent(CTLD, f"{AT} warning: Ignoring obsolete FastSchedule=1 option", "warning"),
    sent(CTLD, f"{AT} error: sched: Attempt to modify priority for JobId=4", "err"),
    sent(CTLD, f"{AT} sched: error: the other order", "err"),
    sent(CTLD, f"{AT} sched: Allocate JobId=1 NodeList=worker-0 #CPUs=1 Partition=all", "info"),
    sent(CTLD, f"{AT} select/cons_tres: init: select/cons_tres loaded", "info"),
    sent(CTLD, f"{AT} debug:  sched: Running job scheduler for full queue.", "debug"),
    sent(CTLD, f"{AT} debug2: Processing RPC: REQUEST_JOB_INFO from UID=0", "debug"),
    sent(CTLD, f"{AT} debug5: auth/munge: _decode_cred: error: none", "debug"),
    sent(CTLD, f"{AT} slurmscriptd: error: run_command: PrologSlurmctld can not be executed", "err"),
    sent(CTLD, f"{AT} error:", "err"),
    sent(CTLD, "slurmctld: error: s_p_parse_file: cannot stat file /etc/slurm/slurm.conf", "err"),
    sent(CTLD, "error: an older daemon, without a time stamp", "err"),
    sent("slurmdbd.service", f"{AT} error: mysql_real_connect failed: 2002 Can't connect", "err"),
    sent(
        "slurmdbd.service",
        f"{AT} error: Invalid msg_size (1195725856) from connection 12(10.0.0.2) uid(0)",
        "err",
    ),
    sent(CTLD, f"{AT} _slurm_rpc_update_job: JobId=99 uid=0: Invalid job id specified", "info"),
    sent("slurmrestd.service", "slurmrestd: fatal: Unable to load plugins", "crit"),
    sent("slurmrestd.service", f"{AT} operations_router: [localhost:6820] GET /openapi/v3", "info"),
]

SYSLOG = [
    sent(SLURMD, "slurmd version 26.05.5 started", "info"),
    sent(SLURMD, "error: Unable to register: Unable to contact slurm controller", "err", 3),
    sent(SLURMD, "fatal: Unable to determine this slurmd's NodeName", "crit", 2),
    sent(SLURMD, "[5.0] error: execve(): nothing: No such file or directory", "err", 3),
    sent(SLURMD, "[1.0][84]: [1.0] error: execve(): /nothing: No such file or directory", "err", 3),
    sent(
        SLURMD,
        "[1.0][74]: [1.0] stepd_cleanup: done with step (step_rc: 512, slurm_rc: 0 - No error)",
        "info",
    ),
    sent(SLURMD, "launch task StepId=1.0 request from UID:0 GID:0 HOST:192.168.144.2 PORT:36600", "info"),
    # Their senders ended before journald looked for a unit.
    Entry(
        {"SYSLOG_IDENTIFIER": "", "PRIORITY": "6", "MESSAGE": "[3.0][106]: [3.0] done with step"},
        SLURMD,
        "info",
    ),
    Entry({"PRIORITY": "3", "MESSAGE": "[4.batch][9]: [4.batch] error: no unit"}, SLURMD, "err"),
    Entry({"SYSLOG_IDENTIFIER": "slurmd", "PRIORITY": "2", "MESSAGE": "fatal: no unit"}, SLURMD, "crit"),
    Entry({"SYSLOG_IDENTIFIER": "root", "PRIORITY": "5", "MESSAGE": "[1.5] from a job"}, "", "notice"),
    sent("worker-0_slurmstepd.scope", "[3.0][106]: [3.0] done with step in a scope", "info"),
    sent(SLURMD, "[5.batch] a SPANK plugin's message has no word for its level", "err", 3),
    sent("worker-0_slurmstepd.scope", "[7.extern stepmgr] debug:  Setting up", "debug", 7),
    sent(SLURMD, f"{AT} [5+1.0] error: a step of a heterogeneous job, on stdout", "err"),
]

OTHER_DAEMONS = [
    sent(DB, "2026-12-25  2:01:14 8 [Warning] Aborted connection 8 to db: 'slurm_acct_db'", "warning"),
    sent(DB, "2026-12-25 12:01:14 0 [ERROR] Can't start server: Bind on TCP/IP port", "err"),
    sent(DB, "261225  2:01:14 [ERROR] mariadbd got signal 11 ;", "err"),
    sent(DB, "2026-12-25  2:01:14 0 [Note] InnoDB: Buffer pool(s) load completed", "info"),
    sent("munge.service", "munged: Error: Failed to check keyfile: No such file or directory", "err"),
    sent("munge.service", "munged: Warning: PRNG seed dir is insecure", "warning"),
    sent("munge.service", "munged: Info: Unauthorized credential for client UID=0 GID=0", "info"),
]

SYSTEMD = [
    about(CTLD, "Started slurmctld.service - Slurm controller daemon.", "info"),
    about(CTLD, "slurmctld.service: Main process exited, code=killed, status=9/KILL", "warning", 4),
    about(SLURMD, "Failed to start slurmd.service - Slurm node daemon.", "err", 3),
    sent("init.scope", "System is tainted: unmerged-bin", "notice", 5),
    sent("init.scope", "Startup finished in 412ms.", "info"),
    Entry({"UNIT": SLURMD, "PRIORITY": "5", "MESSAGE": "Stopping."}, SLURMD, "notice"),
    # Only systemd may speak for another unit.
    Entry({"_SYSTEMD_UNIT": SLURMD, "UNIT": CTLD, "PRIORITY": "6", "MESSAGE": "from a job"}, SLURMD, "info"),
    Entry({"PRIORITY": "5", "MESSAGE": "the sender left before journald looked"}, "", "notice"),
]

PRIORITIES = [
    *(
        sent("app.service", "plain text", level, priority)
        for priority, level in enumerate(
            ["emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"]
        )
    ),
    Entry({"MESSAGE": "no priority"}, "", "info"),
    Entry({"MESSAGE": "error: no priority"}, "", "err"),
    Entry({"PRIORITY": "high", "MESSAGE": "a priority that is none"}, "", "info"),
    sent("app.service", "error: the priority is worse", "alert", 1),
    sent("app.service", "debug: the priority is worse", "err", 3),
    sent("app.service", "fatal: the word is worse", "crit", 3),
    sent("app.service", "error: as logger sends it", "err", 5),
]

USERS_TEXT = [
    sent(CTLD, f"{AT} _slurm_rpc_submit_batch_job: JobId=3 Name=error: none", "info"),
    sent(CTLD, f"{AT} update_node: node worker-0 reason set to: fatal: disk", "info"),
    sent(CTLD, f"{AT} job_submit/lua: slurm_job_submit: error: a plugin's own words", "info"),
    sent(CTLD, f"{AT} job [ERROR] and [Warning] are names", "info"),
    sent(CTLD, f"{AT} JobId=3 Comment=\n{AT} error: on a second line", "info"),
    sent(CTLD, f"{AT} error: first line\nsecond line", "err"),
    sent(CTLD, f"{AT} errors: 0", "info"),
    sent(CTLD, f"{AT} debugging is off", "info"),
    sent(CTLD, f"{AT} warning: reason was error: x", "warning"),
    sent(DB, "2026-12-25  2:01:14 0 [Note] Query: SELECT '[ERROR] x'", "info"),
    sent("app.service", "x;error: after the rules' separator", "info"),
    sent("app.service", 'error: "Größe" `ü` \\ 🙂 \x1b[31m', "err"),
]

CORPUS = [*SLURM, *SYSLOG, *OTHER_DAEMONS, *SYSTEMD, *PRIORITIES, *USERS_TEXT]
