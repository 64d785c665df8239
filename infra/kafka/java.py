"""Finds Java and Kafka's jars, and fetches what is missing into the cache."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from retold.projections.db.conda import fetch, file_lock
from retold.schemas.errors import Unavailable

log = logging.getLogger(__name__)

_POM = Path(__file__).with_name("pom.xml")
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_OLDEST_JAVA = 17


def cache_folder() -> Path:
    return Path(os.environ.get("RETOLD_CACHE") or user_cache_path("retold")).expanduser().resolve()


@cache
def java_home() -> Path:
    if java := shutil.which("java"):
        # Asked, not derived from the path: the command may be a shim.
        said = subprocess.run([java, "-XshowSettings:properties", "-version"], capture_output=True, text=True)
        version = re.search(r"java\.specification\.version = (\d+)", said.stderr)
        home = re.search(r"java\.home = (.+)", said.stderr)
        if version and home and int(version[1]) >= _OLDEST_JAVA:
            return Path(home[1])
    return fetch(cache_folder(), "openjdk-21", ["openjdk 21.*"]) / "lib" / "jvm"


def kafka_jars() -> Path:
    """The folder of the broker's jars. A change to the POM makes a new one."""
    jars = cache_folder() / f"kafka-{hashlib.sha256(_POM.read_bytes()).hexdigest()[:8]}"
    complete = jars / ".complete"
    if not complete.exists():
        with file_lock(jars.with_suffix(".lock")):
            if not complete.exists():
                log.info("Fetching Apache Kafka with Maven into %s (once)", jars)
                jars.mkdir(exist_ok=True)
                pom = shutil.copyfile(_POM, jars / "pom.xml")  # Maven writes beside it
                options = ["--batch-mode", "--quiet", "--strict-checksums", f"-DoutputDirectory={jars}"]
                run(
                    "fetch Kafka with Maven",
                    [_maven(), *options, "--file", pom, _COPY_JARS],
                    env={**os.environ, "JAVA_HOME": str(java_home())},
                )
                complete.touch()
    return jars


def run(purpose: str, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> None:
    """Runs a tool to its end. A failure becomes one line."""
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        cause = " ".join(f"{done.stdout} {done.stderr}".split())[:400]
        raise Unavailable(f"cannot {purpose}: {cause}")


def _maven() -> str | Path:
    return shutil.which("mvn") or fetch(cache_folder(), "maven-3", ["maven 3.*"]) / "bin" / "mvn"
