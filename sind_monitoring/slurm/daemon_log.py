"""Reads the daemons' lines: the cause of a daemon's trouble, and what slurmctld was told."""

import re

from sind_monitoring.text import visible

_ERROR = re.compile(r"(?:\b[eE]rror: |\[ERROR\]).*")
_FATAL = re.compile(r"\bfatal: .*")
# What slurmctld says when it changes a node: in which function, the node, and its state or its reason.
NODE_SET = re.compile(r"(update_node|drain_nodes): node (\S+) (?:state set to (\w+)\S*|reason set to: (.*))")
RECONFIGURE = ("Processing Reconfiguration Request", "Reconfigure signal (SIGHUP) received")


def first_error(lines: str) -> str:
    """The first error, which most often names the cause, and the fatal line. Empty if there is neither."""
    errors = [match[0].strip() for pattern in (_ERROR, _FATAL) if (match := pattern.search(lines))]
    return visible(" / ".join(dict.fromkeys(errors)))


def last_words(lines: str) -> str:
    """Why a daemon ended. Without an error among the lines, that is the last of them."""
    if "Failed with result 'oom-kill'" in lines:
        return "it ran out of memory; give the node more"
    # systemd closes with what the unit used, which explains nothing.
    own = [line for line in lines.splitlines() if ".service: Consumed " not in line]
    return first_error(lines) or (visible(own[-1]) if own else "it logged nothing")
