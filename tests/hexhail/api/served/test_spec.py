import subprocess
import sys
from pathlib import Path

import pytest

from tests.hexhail.api.served.service import bearer, token

# Not those that expect a refusal of whatever the schema lacks, or a yes to all that it has: the API takes the
# gate's other spellings, and refuses a position of 0, 0.
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "ignored_auth",
)


@pytest.mark.parametrize("role", ["rider", "driver", "operator"])
def test_each_example_works_for_each_caller_who_may_use_its_route(keyed, role):
    who, paths = f"reading-{role}", keyed.json("/openapi.json")["paths"]
    examples = {
        (method, path): operation["requestBody"]["content"]["application/json"]["example"]
        for path, operations in paths.items()
        for method, operation in operations.items()
        if "requestBody" in operation
    }

    def run(method, path, **parts):
        body = examples.pop((method, path))
        response = keyed.request(method, path.format(**parts), json=body, headers=bearer(role, who))
        assert response.is_success, (path, response.text)
        return response.json()

    if role != "driver":
        ride = run("post", "/rides")
        assert ride["riderId"] == (who if role == "rider" else "me")
        run("post", "/rides/{id}/{action}", id=ride["rideId"], action="cancel")
    if role != "rider":
        hail = run("post", "/drivers/{id}/hails", id=who)
        run("post", "/drivers/{id}/location", id=who)
        keyed.post(f"/rides/{hail['rideId']}/cancel", headers=bearer("operator", "tidy"))
    if role == "operator":
        for path in ("/drivers/{id}/profile", "/drivers/{id}/suspension", "/places/{id}"):
            run("put", path, id=who)
        assert examples == {}


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_schemathesis_finds_no_fault(keyed, tmp_path):
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{keyed.base_url}/openapi.json"),
        *("--header", f"Authorization: Bearer {token('operator', 'fuzz')}"),
        *("--checks", ",".join(CHECKS), "--phases", "examples,fuzzing", "--max-examples", "10"),
        *("--seed", "1", "--workers", "3", "--suppress-health-check", "all"),
        # A stream does not end.
        *("--exclude-path-regex", "/(inbox|events)$"),
    ]

    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=500, check=False)

    assert result.returncode == 0, result.stdout + result.stderr
    assert "Tested: 32" in result.stdout
