import subprocess
import sys
from pathlib import Path

import pytest

from tests.hexhail.api.served.service import token

# Not those that expect a refusal of whatever the schema lacks, or a yes to all that it has: the API takes the
# gate's other spellings, and refuses a position of 0, 0.
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
    "ignored_auth",
)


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
    assert "Tested: 31" in result.stdout
