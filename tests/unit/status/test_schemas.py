from typing import get_args

import msgspec
import pytest
from jsonschema import Draft202012Validator, ValidationError

from sind_monitoring.config.roles import ROLES
from sind_monitoring.health.status.model import DaemonState, Phase, Status
from sind_monitoring.stack.status import StackStatus
from tests.support.schemas import conforming, schema


@pytest.mark.parametrize(("name", "model"), [("status", Status), ("monitoring", StackStatus)])
def test_a_schema_requires_exactly_the_fields_of_its_model(name, model):
    shipped = schema(name)
    Draft202012Validator.check_schema(shipped)
    parts = {model.__name__: shipped, **shipped["$defs"]}
    wanted = {key: list(part["properties"]) for key, part in msgspec.json.schema(model)["$defs"].items()}
    assert {key: list(part["properties"]) for key, part in parts.items()} == wanted
    assert {key: part["required"] for key, part in parts.items()} == wanted


def test_the_schema_lists_every_phase_state_and_role():
    shipped = schema("status")
    assert tuple(shipped["properties"]["phase"]["enum"]) == get_args(Phase)
    assert tuple(shipped["$defs"]["Daemon"]["properties"]["state"]["enum"]) == get_args(DaemonState)
    assert tuple(shipped["$defs"]["NodeStatus"]["properties"]["role"]["enum"]) == tuple(ROLES)


@pytest.mark.parametrize("change", [{"stack": "tiny"}, {"surprise": 1}, {"clusters": [{"name": "dev"}]}])
def test_a_wrong_document_is_refused(change):
    good = {"schema_version": 1, "realm": "a", "stack": "lite", "services": [], "clusters": [], "errors": []}
    conforming("monitoring", good)
    with pytest.raises(ValidationError):
        conforming("monitoring", good | change)
