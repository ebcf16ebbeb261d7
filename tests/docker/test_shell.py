"""Commands that share one `docker exec`."""

from contextlib import closing

from sind_monitoring.engine.shell import Shell
from sind_monitoring.engine.types import ContainerSpec, Outcome


def test_each_command_has_its_own_input_output_and_code_also_after_a_restart(engine, images):
    data, words = bytes(range(256)) * 4096, ["a b", "$(id)", "", "'\"`\\", "*", "\n", "é "]
    container = engine.create(ContainerSpec("", images.own("tools"), command=("sleep", "infinity")))
    try:
        engine.start(container)
        with closing(Shell(engine, container)) as shell:
            assert shell.run(["tee", "/tmp/data"], stdin=data[:1000]) == Outcome(0, data[:1000], b"")
            assert shell.run(["sh", "-c", "cat > /tmp/data"], stdin=data).code == 0
            assert shell.run(["sh", "-c", "printf no >&2; exit 7"], stdin=data) == Outcome(7, b"", b"no")
            assert shell.run(["printf", "%s|", *words]).text.split("|")[:-1] == words
            engine.kill(container)
            engine.start(container)
            assert shell.run(["cat", "/tmp/data", "-"]) == Outcome(0, data, b"")
    finally:
        engine.remove(container)
