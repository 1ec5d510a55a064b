"""The import contracts do not see that importing a module also runs each `__init__.py` above it."""

import subprocess
import sys


def test_the_api_loads_no_stage_and_none_of_their_commands():
    program = "import sys, hexhail.api.server; print(*sys.modules)"

    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)

    assert {*loaded.stdout.split()} & {
        "hexhail.api.app",
        *(f"processors.{name}" for name in ("gate", "matcher", "dispatcher", "schema.commands")),
    } == {"hexhail.api.app"}
