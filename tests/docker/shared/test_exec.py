"""`sind exec` and `sind enter`."""

import os
import pty
import select
import signal

from tests.support.sind import eventually


def test_input_output_and_exit_code_pass_through(shared):
    data = bytes(range(256)) * 4096
    result = shared.run("exec", "--", "sh", "-c", "cat; echo oops >&2; exit 42", input=data, code=42)
    assert (result.stdout == data, result.stderr) == (True, b"oops\n")


def test_arguments_stay_text(shared):
    words = ["a b", "$(id)", "--realm", "", "'\"`\\", "*", "--"]
    assert shared.run("exec", "--", "printf", "%s\\n", *words).stdout.splitlines() == words


def test_it_runs_on_the_submitter_in_the_shared_folder_unless_told_otherwise(shared):
    assert shared.exec_sh("hostname; pwd; id -un").split() == ["submitter", "/data", "root"]
    assert shared.exec_sh("hostname; id -un; echo $HOME", node="worker-1", user="alice").split() == [
        "worker-1",
        "alice",
        "/home/alice",
    ]
    shared.exec_sh("echo shared > from-the-node", node="worker-0")
    assert (shared.folder / "from-the-node").read_text() == "shared\n"


def test_a_program_in_tmp_can_run(shared):
    assert shared.sh("cp /bin/echo /tmp/echo && /tmp/echo ran && rm /tmp/echo") == "ran"


def test_a_missing_program_is_reported_on_stderr_as_a_shell_would(shared):
    result = shared.run("exec", "--", "no-such-program", code=127)
    assert result.stdout == ""
    assert "no-such-program: not found" in result.stderr


def test_systemd_needs_no_reload_and_will_start_the_daemon_at_the_next_boot(shared):
    shown = shared.sh("systemctl show --property NeedDaemonReload,UnitFileState slurmd", node="worker-0")
    assert sorted(shown.split()) == ["NeedDaemonReload=no", "UnitFileState=enabled"]


def test_what_does_not_exist_is_named(shared):
    assert shared.error("exec", "other", "--", "true").endswith("it has default")
    assert shared.error("exec", "--node", "worker-9", "--", "true").startswith('no node "worker-9"')
    assert shared.error("exec", "--user", "carol", "--", "true").startswith('no user "carol"')


def test_an_interrupted_command_ends_on_the_node_too(shared):
    def sleepers():
        return int(shared.sh("pgrep -c -x -f 'sleep 987' || true"))

    with shared.start("exec", "--", "sleep", "987") as client:
        eventually(lambda: sleepers() == 1)
        client.send_signal(signal.SIGTERM)
        assert client.wait() == 128 + signal.SIGTERM
    eventually(lambda: sleepers() == 0)


def test_enter_gives_a_shell_on_a_terminal(shared):
    ours, theirs = pty.openpty()
    screen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0.1)[0]:
            screen.extend(os.read(ours, 4096))
        return text in screen

    with shared.start("enter", "--node", "db", stdin=theirs, stdout=theirs, stderr=theirs) as client:
        eventually(lambda: shows(b"root@db:/data#"))
        os.write(ours, b"test -t 0 && echo terminal-$((6 * 7)); sleep 987\n")
        eventually(lambda: shows(b"terminal-42") and shared.sh("pgrep -x sleep || true", node="db"))
        os.write(ours, b"\x03")
        eventually(lambda: not shared.sh("pgrep -x sleep || true", node="db"))
        os.write(ours, b"exit 7\n")
        assert client.wait(60) == 7
    os.close(ours)
    os.close(theirs)
