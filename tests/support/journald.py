"""Real journals without a cluster: journald writes them, in a container of the exporter's image."""

import json
from contextlib import ExitStack, contextmanager

from sind_monitoring.engine.sidecar import sidecar
from sind_monitoring.engine.types import ContainerSpec
from sind_monitoring.query.journals import JournalLogs

# Starts the journald of a node unless it runs, and sends it the entries given as JSON on stdin.
_WRITE = r"""
import json, os, socket, struct, subprocess, sys, time
folder, cap = sys.argv[1:]
run = "/run/journald" + folder
if not os.path.exists(run + "/socket"):
    folder += "/" + open("/etc/machine-id").read().strip()
    os.makedirs(folder, exist_ok=True)
    os.makedirs(run, exist_ok=True)
    with open("/etc/systemd/journald.conf", "w") as file:
        file.write("[Journal]\nStorage=persistent\nReadKMsg=no\nAudit=\n")
        file.write(f"RateLimitBurst=0\nSystemMaxUse={cap}\n")
    open(run + "/flushed", "w").close()
    daemon = subprocess.Popen(
        ["/usr/lib/systemd/systemd-journald"], env={"LOGS_DIRECTORY": folder, "RUNTIME_DIRECTORY": run},
        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    with open(run + "/pid", "w") as file:
        file.write(str(daemon.pid))
    while not os.path.exists(run + "/io.systemd.journal"):
        assert daemon.poll() is None
        time.sleep(0.01)
out = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
out.connect(run + "/socket")
control = socket.socket(socket.AF_UNIX)
control.connect(run + "/io.systemd.journal")
def call(method):
    control.sendall(json.dumps({"method": "io.systemd.Journal." + method}).encode() + b"\0")
    assert b"error" not in control.recv(4096)
for entry in json.load(sys.stdin):
    if entry == "rotate":
        call("Synchronize")
        call("Rotate")
        continue
    values = {name: value.encode(errors="surrogateescape") for name, value in entry.items()}
    data = b"".join(n.encode() + b"\n" + struct.pack("<Q", len(v)) + v + b"\n" for n, v in values.items())
    if len(data) < 100_000:
        out.send(data)
    else:
        with open(run + "/large", "w+b") as file:
            os.unlink(file.name)
            file.write(data)
            file.flush()
            socket.send_fds(out, [b""], [file.fileno()])
call("Synchronize")
"""

ROTATE = "rotate"


class Journals:
    """A tree of journals in the layout of a realm's volume. Trees with different roots share a container."""

    def __init__(self, engine, container, cleanup, root):
        self.engine, self.container, self.root = engine, container, root
        self.logs = JournalLogs(engine, lambda: container, cleanup, root)

    def write(self, node, entries, *, cap="64M"):
        """`node` is `cluster/name`. An entry is a dict of fields, a bare message, or ROTATE."""
        role = node.partition("/")[2].partition("-")[0]
        fields = [{"MESSAGE": one} if isinstance(one, str) and one != ROTATE else one for one in entries]
        self.engine.put_files(
            self.container, {f"{self.root[1:]}/{node}.json": json.dumps({"version": 1, "role": role})}
        )
        self._run(["python3", "-c", _WRITE, f"{self.root}/{node}", cap], json.dumps(fields).encode())

    def kill(self, node):
        """Ends the node's journald as a power cut does."""
        run = f"/run/journald{self.root}/{node}"
        self.shell(f"kill -9 $(cat {run}/pid); rm -r {run}")

    def shell(self, script):
        return self._run(["bash", "-ec", f"cd {self.root}; {script}"])

    def _run(self, command, stdin=None):
        outcome = self.engine.run(self.container, command, stdin=stdin)
        assert outcome.code == 0, outcome.stderr.decode()
        return outcome.text


@contextmanager
def journal_container(engine, images):
    """Yields the first three arguments of `Journals`."""
    spec = ContainerSpec(name="", image=images.own("exporter"), user="0", tmpfs={"/run": ""})
    with sidecar(engine, spec) as container, ExitStack() as cleanup:
        assert engine.run(container, ["systemd-machine-id-setup"]).code == 0
        yield engine, container, cleanup


def as_sent(entry):
    """An entry of the corpus as a client may send it: only journald itself sets `_SYSTEMD_UNIT`."""
    fields = dict(entry.fields)
    if fields.pop("_SYSTEMD_UNIT", ""):
        fields["UNIT"] = entry.unit
    return fields
