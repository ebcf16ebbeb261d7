"""What Slurm leaves of a job outside the records that it lists by default."""

from sind_monitoring.query.jobs import ids, slurm
from sind_monitoring.query.jobs.history import Jobs
from sind_monitoring.realm.realm import Realm
from tests.support.jobs import submit
from tests.support.sind import eventually


def test_an_array_that_was_cancelled_while_held_is_known_in_full(shared, engine):
    array = submit(shared, "true", "--hold", "--array=1-4")
    shared.sh(f"scancel {array}_2; scancel '{array}_[2,9]'; scancel {array}")
    jobs = shared.json("job", "wait", array, code=1)["jobs"]
    assert {job["id"]: job["state"] for job in jobs} == {
        f"{array}_2": "CANCELLED",
        f"{array}_[1,3-4]": "CANCELLED",
    }
    asker = Jobs(Realm(engine, shared.realm), "default").slurm
    eventually(lambda: f"{array}_[1,3-4]" in map(ids.display, slurm.accounting(asker).runs))
