import msgspec
import pytest
from jsonschema import Draft202012Validator, ValidationError

from scripts import schemas
from sind_monitoring.text import json_text
from sind_monitoring.verify.judge import judge
from sind_monitoring.verify.rules import load
from tests.doubles.recorded_sources import FakeRun
from tests.support.schemas import conforming, schema


def test_the_shipped_files_are_current():
    shipped = {path.name: path.read_text() for path in schemas.FOLDER.iterdir()}
    assert shipped == schemas.files(), "run python -m scripts.schemas"


@pytest.mark.parametrize("name", schemas.SCHEMAS)
def test_a_schema_is_valid_and_describes_its_objects(name):
    shipped = schema(name)
    Draft202012Validator.check_schema(shipped)
    assert all(part["description"] for part in (shipped, *shipped["$defs"].values()))


@pytest.mark.parametrize("name", ["status", "monitoring"])
def test_every_field_of_a_status_is_described(name):
    shipped = schema(name)
    fields = [
        field for part in (shipped, *shipped["$defs"].values()) for field in part["properties"].values()
    ]
    assert all("description" in field or "$ref" in field for field in fields)


def test_a_verdict_conforms():
    run = FakeRun()
    run.log(100, "db", "mine.service", "error: seen")
    printed = msgspec.json.decode(json_text(judge(run.subject(), run.store, run.store, load(None), list)))
    assert conforming("verify", printed)["findings"]
    del printed["findings"][0]["count"]
    with pytest.raises(ValidationError, match="count"):
        conforming("verify", printed)


@pytest.mark.parametrize("change", [{"stack": "tiny"}, {"surprise": 1}, {"clusters": [{"name": "dev"}]}])
def test_a_wrong_document_is_refused(change):
    good = {"schema_version": 1, "realm": "a", "stack": "lite", "services": [], "clusters": [], "errors": []}
    conforming("monitoring", good)
    with pytest.raises(ValidationError):
        conforming("monitoring", good | change)
