"""The series that marks each apply."""

import json

from sind_monitoring.exporter.applies import Applies
from sind_monitoring.exporter.listing import Cluster


def test_a_cluster_has_only_its_own_marks(tmp_path):
    path, cluster = tmp_path / "latest.json", Cluster("sind", "dev", 15, (), created=100)
    assert list(Applies(str(path)).samples(cluster)) == []
    marks = {"dev": [[7, 50, "applied"], [1, 150, "rolled back"]], "other": [[1, 160, "applied"]]}
    path.write_text(json.dumps(marks))
    found = [
        (labels["number"], labels["outcome"], time) for _, labels, time in Applies(str(path)).samples(cluster)
    ]
    assert found == [("1", "rolled back", 150)]
