"""A stand-in for `systemctl --user`. It starts and stops the commands of the units in ~/taxi."""

import configparser
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil


def service(home, unit):
    with suppress(FileNotFoundError, psutil.NoSuchProcess):
        process = psutil.Process(int((home / f"{unit}.pid").read_text()))
        if process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None


def _keep_running(home, unit):
    """Does what `Restart=always` and `KillMode=mixed` ask for, until SIGTERM."""
    file = configparser.ConfigParser(interpolation=None)
    file.read_string((home / "taxi" / f"{unit}.service").read_text().replace("%h", str(home)))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        while True:
            child = subprocess.Popen(shlex.split(file["Service"]["ExecStart"]), cwd=home)
            child.wait()
            time.sleep(file["Service"].getint("RestartSec"))
    child.terminate()
    child.wait()


def _systemctl(home, verb, *units):
    for unit in (Path(each).stem for each in units):
        if verb == "keep-running":
            _keep_running(home, unit)
        elif verb == "stop":
            if running := service(home, unit):
                running.terminate()
            while service(home, unit):
                time.sleep(0.05)
            (home / f"{unit}.pid").unlink(missing_ok=True)
        else:
            assert verb in ("start", "enable")
            with (home / f"{unit}.log").open("w") as log:
                command = [sys.executable, "-P", __file__, "keep-running", unit]
                keeper = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            (home / f"{unit}.pid").write_text(str(keeper.pid))


if __name__ == "__main__":
    _systemctl(Path.home(), *(word for word in sys.argv[1:] if word not in ("--user", "--now")))
