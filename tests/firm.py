"""A machine on which a test follows docs/small-fleet.md and docs/backup.md, block by block.

It has a home folder and ports of its own. Its `systemctl` is `tests/systemctl.py`.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import suppress

import platformdirs
import psutil

from hexhail.local.broker import free_port
from tests import systemctl
from tests.system import ROOT, wait_for

UNITS = ("hexhail-warehouse", "hexhail")


def blocks(page, title):
    """A section's code blocks. Each comes with the name of the file that it is, or "" if it is commands."""
    text = (ROOT / "docs" / f"{page}.md").read_text()
    section = re.search(rf"^## {re.escape(title)}\n(.*?)(?=^## |\Z)", text, re.M | re.S)[1]
    return re.findall(r"(?:^`~/(\S+)`:\n\n)?^```\w+\n(.*?)^```", section, re.M | re.S)


class Machine:
    def __init__(self, home):
        self.home, self.port = home, free_port()
        self.bootstrap = f"127.0.0.1:{free_port()}"
        programs = home / "hexhail/bin"
        programs.mkdir(parents=True)
        for name, command in {
            "hexhail": [sys.executable, "-P", "-m", "hexhail"],
            "systemctl": [sys.executable, "-P", systemctl.__file__],
            "loginctl": ["true"],
        }.items():
            (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
            (programs / name).chmod(0o755)
        self.environment = os.environ | {
            "HOME": str(home),
            "PATH": f"{programs}:{os.environ['PATH']}",
            "XDG_CACHE_HOME": str(platformdirs.user_cache_path()),
            "HEXHAIL_BOOTSTRAP": self.bootstrap,
            "HEXHAIL_API_PORT": str(self.port),
            "no_proxy": "127.0.0.1",
            # Java's optimising compiler only slows so short a run.
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for unit in UNITS:
            if service := systemctl.service(self.home, unit):
                for process in [service, *service.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
            print(self.log(unit))

    def attempt(self, commands):
        script = f"[ ! -f ~/taxi/env.sh ] || . ~/taxi/env.sh\n{commands}"
        options = {"cwd": self.home, "env": self.environment, "text": True, "timeout": 200}
        return subprocess.run(["bash", "-ec", script], capture_output=True, check=False, **options)

    def run(self, commands):
        result = self.attempt(commands)
        assert result.returncode == 0, f"{commands}\n{result.stdout}\n{result.stderr}"
        return result.stdout

    def follow(self, page, title):
        """Writes the section's files and runs its commands. Gives what they print."""
        printed = ""
        for file, text in blocks(page, title):
            if file:
                (self.home / file).write_text(text.replace(":8000", f":{self.port}"))
            else:
                printed += self.run(text)
        return printed

    def log(self, unit="hexhail"):
        """Since the unit was last started."""
        file = self.home / f"{unit}.log"
        return file.read_text() if file.exists() else ""

    def await_log(self, words="ready: gate, matcher and dispatcher", unit="hexhail"):
        wait_for(lambda: words in self.log(unit), words, 200, 0.1)

    def await_output(self, commands, words):
        wait_for(lambda: words in self.attempt(commands).stdout, f"{words} from {commands}", every_s=0.3)

    def set_up(self):
        for title in ("Describe the firm", "Run it for good", "Give out tokens"):
            self.follow("small-fleet", title)
        self.await_log()
