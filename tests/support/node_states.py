"""The base states and flags that Slurm 26.05 can give a node, as in src/common/slurm_protocol_defs.c."""

from itertools import combinations

BASES = ("IDLE", "MIXED", "ALLOCATED", "DOWN", "UNKNOWN", "FUTURE")
# RESUME is left out, as it is only ever a request.
FLAGS = (
    *("BLOCKED", "CLOUD", "COMPLETING", "DRAIN", "DYNAMIC_FUTURE", "DYNAMIC_NORM", "EXTERNAL", "INVALID_REG"),
    *("FAIL", "MAINTENANCE", "POWER_DOWN", "POWER_UP", "POWERED_DOWN", "REBOOT_REQUESTED", "REBOOT_ISSUED"),
    *("RESERVED", "NOT_RESPONDING", "PLANNED", "POWERING_UP", "POWERING_DOWN"),
)


def states(base, most_flags):
    """As scontrol writes them. A node that has never registered has no job to complete."""
    flags = [flag for flag in FLAGS if flag != "COMPLETING" or base not in ("UNKNOWN", "FUTURE")]
    return ["+".join((base, *some)) for size in range(most_flags + 1) for some in combinations(flags, size)]
