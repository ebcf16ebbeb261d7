"""The cluster's record as the one store of maintenance."""

from sind_monitoring.cluster import events
from sind_monitoring.realm.state import Event


def test_an_open_maintenance_outlasts_the_trimming_of_old_events():
    old = [Event("worker-0", "maintenance", 1), Event("worker-1", "maintenance", 2, 3)]
    recent = [Event("worker-2", "cycle", 4 + number, 5 + number) for number in range(events.KEPT)]
    assert events.trimmed([*old, *recent]) == (old[0], *recent)
