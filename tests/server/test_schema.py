"""Generated requests against the OpenAPI description."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.photos import photo
from tests.server.harness import encoded, running
from visword import Index

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
QUICK = settings(
    max_examples=15,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
CONTENT = encoded(photo("chelsea").reduce(3))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("schema")
    (folder / "cat.jpg").write_bytes(CONTENT)
    with Index.create(folder / "schema.db") as index, running(index, write=True) as client:
        index.put("file", folder / "cat.jpg", {"brand": "acme"})
        index.put("upload", CONTENT, thumbnail=True)
        yield client


def test_no_request_causes_a_server_error(served):
    description = schemathesis.openapi.from_url(str(served.base_url.join("/openapi.json")))
    operations = [result.ok() for result in description.get_all_operations()]
    assert len(operations) == 23
    for operation in operations:
        modes = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]
        given(strategies.one_of(modes))(QUICK(lambda case: check(case)))()


def check(case):
    case.call_and_validate(checks=CHECKS)
    if case.method != "DELETE" and make_real(case):
        case.call_and_validate(checks=CHECKS)


def make_real(case):
    """Random bytes are no image and random keys are unknown, which would hide the other options."""
    real = {"image": CONTENT, "other": CONTENT, "key": "file", "other_key": "upload"}
    if case.method == "PUT":
        del real["key"]
    fields = [part for part in (case.query, case.body) if isinstance(part, dict)]
    found = [(part, name) for part in fields for name in real.keys() & part.keys()]
    for part, name in found:
        part[name] = real[name]
    return bool(found)
