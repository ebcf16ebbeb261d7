"""Commands that share one `docker exec`, and the sidecars that they often run in."""

from contextlib import closing
from functools import partial

from sind_monitoring.engine.shell import Shell, Shells
from sind_monitoring.engine.sidecar import sidecar
from sind_monitoring.engine.types import ContainerSpec, Outcome
from sind_monitoring.parallel import each
from tests.support.sind import eventually

COUNT_SHELLS = ["sh", "-c", "grep -ls 'MAR[K] SIZE' /proc/[0-9]*/cmdline | wc -l"]


def test_each_command_has_its_own_input_output_and_code_also_after_a_restart(engine, images):
    data, words = bytes(range(256)) * 4096, ["a b", "$(id)", "", "'\"`\\", "*", "\n", "é "]
    container = engine.create(ContainerSpec("", images.own("tools"), command=("sleep", "infinity")))
    try:
        engine.start(container)
        with closing(Shell(engine, container)) as shell:
            assert shell.run(["tee", "/tmp/data"], stdin=data[:1000]) == Outcome(0, data[:1000], b"")
            assert shell.run(["sh", "-c", "cat > /tmp/data"], stdin=data).code == 0
            assert shell.run(["sh", "-c", "printf no >&2; exit 7"], stdin=data) == Outcome(7, b"", b"no")
            assert shell.run(["sh", "-c", "cat; exit 3"]) == Outcome(3, b"", b"")
            assert shell.run(["printf", "%s|", *words]).text.split("|")[:-1] == words
            engine.kill(container)
            engine.start(container)
            assert shell.run(["cat", "/tmp/data", "-"]) == Outcome(0, data, b"")
    finally:
        engine.remove(container)


def test_commands_at_once_get_a_shell_each_and_all_end_with_their_owner(engine, images):
    with sidecar(engine, ContainerSpec("", images.own("tools"))) as container:
        shells = Shells(engine)
        meet = "touch /tmp/$0; until [ -e /tmp/a ] && [ -e /tmp/b ]; do sleep 0.05; done"
        each(partial(shells.run, container), [["sh", "-c", meet, name] for name in "ab"])
        assert [shells.run(container, COUNT_SHELLS).code for _ in range(3)] == [0] * 3
        assert engine.run(container, COUNT_SHELLS).text == "2\n"
        del shells
        eventually(lambda: engine.run(container, COUNT_SHELLS).text == "0\n")


def test_a_sidecar_has_no_network(engine, images):
    with sidecar(engine, ContainerSpec("", images.own("tools"))) as container:
        assert engine.run(container, ["tail", "-n", "+2", "/proc/net/route"]) == Outcome(0, b"", b"")
