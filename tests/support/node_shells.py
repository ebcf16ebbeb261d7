"""Runs the tests' scripts in the nodes, through shells that stay open.

Each `docker exec` costs the host a tenth of a second of CPU, and the tests run scripts by the thousand.
"""

from functools import cache

from sind_monitoring.cluster import access
from sind_monitoring.engine.client import Engine
from sind_monitoring.engine.shell import Shell
from sind_monitoring.realm.realm import Realm

engine = cache(Engine.connect)
_shells = {}


def run(realm, script, *, cluster="default", node=None, user=None):
    """Runs `sh -ec SCRIPT` without input, where and as `sind exec` would."""
    where = access.target(Realm(engine(), realm), cluster, node)
    user = user or where.user
    options = {"user": user, "workdir": where.workdir, "environment": dict.fromkeys(where.environment, user)}
    shell = _shells.setdefault((realm, where.container, user), Shell(engine(), where.container, **options))
    return shell.run(["sh", "-ec", script], timeout=900)


def output(realm, script, **where):
    """That of a script which must succeed, stripped."""
    outcome = run(realm, script, **where)
    said = (outcome.stdout + outcome.stderr).decode(errors="replace")
    assert outcome.code == 0, f"{script} exited with {outcome.code}\n{said}"
    return outcome.text.strip()


def close(realm):
    """Ends the realm's shells, so that none keeps a node from shutting down or a user from being removed."""
    for key in [key for key in _shells if key[0] == realm]:
        _shells.pop(key).close()
