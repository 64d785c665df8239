"""Installs packages into a notebook's environment."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from retold.adapters.kernel import process
from retold.adapters.kernel.limits import Limits
from retold.features.notebooks.folders import Folder
from retold.schemas.errors import Conflict

_TO_REACH_THE_INDEX = re.compile(
    r"PIP_((EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|TRUSTED_HOST|(CLIENT_)?CERT|PROXY|CONFIG_FILE|(DEFAULT_)?TIMEOUT)"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE",
    re.IGNORECASE,
)
# Wheels only: building a package would run its code, with the index's credentials in the environment.
_INSTALL = ("install", "--only-binary=:all:", "--no-input", "--no-cache-dir", "--disable-pip-version-check")
_SHOWN = 4000


def install(folder: Folder, specs: Sequence[str], limits: Limits, environment: Mapping[str, str]) -> str:
    """Returns the end of what pip said."""
    with TemporaryDirectory(dir=folder.path) as empty:  # pip is to find no project and no settings that a cell wrote
        given = folder.environment() | {"HOME": empty, "TMPDIR": empty} | _for_pip(environment)
        limits, pip = replace(limits, output=2**20), [sys.executable, "-I", "-m", "pip", "--python", str(folder.python)]
        if not find_spec("pip"):  # as after `uv tool install`
            pip = [str(folder.python), "-I", "-m", "pip"]
            _step([str(folder.python), "-I", "-m", "ensurepip"], Path(empty), given, limits)
        said = _step([*pip, *_INSTALL, "--progress-bar=off", "--", *specs], Path(empty), given, limits)
    folder.installed.write_text("\n".join(specs))
    return said


def _for_pip(environment: Mapping[str, str]) -> dict[str, str]:
    """The user's own pip.conf is named, since HOME no longer leads to it."""
    files = platformdirs.user_config_path("pip") / "pip.conf", Path.home() / ".pip" / "pip.conf"
    own = next(({"PIP_CONFIG_FILE": str(each)} for each in files if each.is_file()), {})
    return own | {name: value for name, value in environment.items() if _TO_REACH_THE_INDEX.fullmatch(name)}


def _step(command: Sequence[str], folder: Path, environment: Mapping[str, str], limits: Limits) -> str:
    ended = process.run(command, folder, environment, limits)
    # An index's address may hold a token, also in its path.
    said = re.sub(r"\bhttps?://\S+", "[URL]", "".join(text for _, text in ended.printed))[-_SHOWN:].strip()
    if ended.code is None:
        raise Conflict(f"pip was stopped after {limits.seconds:g} s; RETOLD_NOTEBOOK_INSTALL_TIMEOUT sets that")
    if ended.code:
        cause = " ".join(line for line in said.splitlines() if line.startswith("ERROR")) or said[-500:]
        raise Conflict(f"pip, which takes wheels only here, failed: {cause}")
    return said
