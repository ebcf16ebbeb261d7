"""Our word for each state of a node, against the one that sinfo takes from Slurm's library."""

import json

from sind_monitoring.records.nodes import SlurmNode
from tests.support.node_states import BASES, FLAGS, states

# It finds each base state's and flag's number by asking the library for its name.
SCRIPT = """
import ctypes, glob, json, sys
slurm = ctypes.CDLL(glob.glob("/usr/lib/*/slurm-wlm/libslurmfull.so")[0], 1)
short, complete = slurm.node_state_string, slurm.node_state_string_complete
short.restype = complete.restype = ctypes.c_char_p
values = [*range(7), *(1 << bit for bit in range(4, 31))]
numbers = {complete(value).decode().split("+")[-1]: value for value in reversed(values)}
words = {state: short(sum(map(numbers.get, state.split("+")))).decode() for state in json.load(sys.stdin)}
json.dump({"names": sorted(numbers), "words": words}, sys.stdout)
"""


def test_every_state_with_up_to_three_flags_has_sinfos_word(shared):
    every = [state for base in BASES for state in states(base, 3)]
    theirs = json.loads(shared.run("exec", "--", "python3", "-c", SCRIPT, input=json.dumps(every)).stdout)
    assert set(theirs["names"]) - {"RESUME", "ERROR", "?"} == {*BASES, *FLAGS}
    ours = {state: SlurmNode({"State": state}).sinfo_state for state in every}
    words = {state: word.lower().rstrip("*~#!%$@^+-") for state, word in theirs["words"].items()}
    # UNKNOWN is 0, so with one of these Slurm takes the state for a request of scontrol's and names the flag.
    requests = [flag for flag in FLAGS if flag.startswith(("POWER", "DYNAMIC", "CLOUD", "EXTERNAL"))]
    assert ours == words | {f"UNKNOWN+{flag}": "unknown" for flag in requests}
