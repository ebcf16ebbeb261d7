"""Runs one step: `python -m sind_monitoring.ci.action STEP`."""

import logging
import signal
import sys

from sind_monitoring.ci.action import finish, runner, start
from sind_monitoring.console import log
from sind_monitoring.errors import SindError
from sind_monitoring.redaction.patterns import without_credentials

STEPS = {
    step.__name__: step for step in (start.plan, start.fetch, start.create, finish.collect, finish.delete)
}


def main(step: str) -> int:
    log.handlers, log.propagate = [runner.Progress()], False
    log.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cancelled job rolls back
    try:
        STEPS[step]()
    except SindError as error:
        # No cluster is left to ask for its keys.
        runner.annotate("error", without_credentials(str(error)))
        if evidence := "\n".join([error.details, *getattr(error, "__notes__", ())]).strip():
            runner.say(without_credentials(evidence))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
