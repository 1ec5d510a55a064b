"""A host's wall clock that a test or the chaos run can step."""

import shlex
import sys
from pathlib import Path

_STEPPED = Path(__file__).with_name("stepped.py")


class HostClock:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file, script = folder / "offset", folder / "python"
        self.set(0)
        command = shlex.join([sys.executable, "-P", str(_STEPPED), str(self._file)])
        script.write_text(f'#!/bin/sh\nshift 3\nexec {command} "$@"\n')
        script.chmod(0o755)
        self.python = str(script)
        """A script to use in place of Python in `python -P -m hexhail …`. The process then has this clock."""

    def set(self, offset_s: float) -> None:
        """Sets the clock this far ahead of the true time, for all of the host's processes at once."""
        (draft := self._file.with_suffix(".new")).write_text(str(round(offset_s * 1e9)))
        draft.replace(self._file)
