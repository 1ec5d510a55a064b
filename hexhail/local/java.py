"""Finds Java, and fetches Maven artifacts once."""

import logging
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import platformdirs
from filelock import FileLock

from topology.errors import HexhailError

log = logging.getLogger("hexhail.broker")

_OLDEST_JAVA = 17
_REMEDY = f"install Java {_OLDEST_JAVA} or later, and put `java` on PATH or set JAVA_HOME"


def find_java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java")
    if not java:
        raise HexhailError(f"the local Kafka needs Java, and none was found: {_REMEDY}")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if version is None or int(version[1]) < _OLDEST_JAVA:
        raise HexhailError(
            f"{java} is {f'Java {version[1]}' if version else 'not a working Java'}: {_REMEDY}"
        )
    return java


def class_path(name: str, coordinates: list[str]) -> str:
    """The artifacts and their dependencies, kept in the user's cache folder under `name`."""
    folder = platformdirs.user_cache_path("hexhail", ensure_exists=True) / name
    with FileLock(folder.with_name(f"{name}.lock")):
        if not folder.exists():
            log.info("fetching %s from Maven Central, once, into %s", name, folder)
            partial = folder.with_name(f"{name}.partial")
            partial.mkdir(exist_ok=True)
            for jar in _download(name, coordinates):
                shutil.copy(jar, partial)
            partial.rename(folder)
    return str(folder / "*")


def _download(name: str, coordinates: list[str]) -> list[Path]:
    import jgo  # Slow to import, and needed only once.

    try:
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda artifact: artifact.resolve(), jgo.resolve("+".join(coordinates))))
    except (OSError, RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise HexhailError(f"cannot fetch {name} from Maven Central: check the network ({cause})") from None
