"""Where `.env` sends text: needs the user's trust, says so, and keeps the shell's secrets from going along."""

import logging
import os
import re
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from retold.schemas.errors import Misconfigured
from retold.settings import ModelChoice, Settings
from retold.trust import require_trust

log = logging.getLogger(__name__)

# Each SDK reads these from the process's environment, and sends them as headers with every request.
_SDK_HEADERS = {
    "claude": ("ANTHROPIC_CUSTOM_HEADERS",),
    "openai": ("OPENAI_CUSTOM_HEADERS", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
}
_SDK_URLS = {"claude": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def is_local_url(url: str) -> bool:
    try:
        return is_loopback(urlsplit(url).hostname or "")
    except ValueError:
        return False


def check_model(provider: str, choice: ModelChoice) -> None:
    if not choice.url_from_file:
        return
    otherwise = "or set the URL's variable in the shell"
    if provider == "claude" and not choice.api_key:
        raise Misconfigured(
            f"a model URL from .env gets only a key from that file; put ANTHROPIC_API_KEY there, {otherwise}"
        )
    if name := next(filter(os.environ.get, _SDK_HEADERS[provider]), None):
        raise Misconfigured(f"a model URL from .env may not get the shell's {name}; unset that, {otherwise}")


def model_notice(settings: Settings, provider: str, task: str) -> str | None:
    """What to tell the user, if it is `.env` that has chosen this provider or its address. Raises if it may not."""
    environment, choice = settings.environment, settings.models[provider, task]
    if task == "EXTRACTION":
        chosen_by_file = settings.extractor == provider and environment.from_file("EXTRACTOR")
    else:
        chosen_by_file = environment.from_file("PROVIDERS", "EXTRACTOR")
    if not (chosen_by_file or choice.url_from_file):
        return None
    # Only the host: the rest of a URL may hold a token.
    where = f" at {urlsplit(choice.url).netloc.rpartition('@')[2]}" if choice.url else ""
    if not is_local_url(choice.url or os.environ.get(_SDK_URLS[provider], "")):
        require_trust(settings, f"send text to a model ({provider}{where})")
    return f".env in the working folder sends text to a model: {provider}{where}"


def database_url(settings: Settings) -> str | None:
    """A server that `.env` names gets only the password in its URL, and none from PGPASSWORD or `.pgpass`."""
    if not (settings.database_url and settings.environment.from_file("DATABASE_URL")):
        return settings.database_url
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict, make_conninfo

    url = re.sub(r"^(postgres(?:ql)?)\+\w+:", r"\1:", settings.database_url)
    try:
        given = conninfo_to_dict(url)
    except ProgrammingError:
        return url  # connecting explains it
    if ":" in os.path.splitdrive(str(given.get("sslkey", "")))[1] or given.keys() & {"service", "servicefile"}:
        require_trust(settings, "have Postgres's client load a program or a service file")  # `sslkey=ENGINE:KEY`
    hosts = [host for name in ("host", "hostaddr") for host in str(given.get(name, "")).split(",") if host]
    _announce(settings, "Postgres", (host for host in hosts if not host.startswith("/")))
    if not hosts:
        return url
    return make_conninfo(url, password=given.get("password", ""), passfile=f"{os.devnull}/none")


def announce_kafka(settings: Settings) -> None:
    if settings.kafka and settings.environment.from_file("KAFKA"):
        _announce(settings, "Kafka", ((url.rpartition(":")[0] or url).strip("[]") for url in settings.kafka.addresses))


def _announce(settings: Settings, service: str, hosts: Iterable[str]) -> None:
    if remote := [host for host in hosts if not is_loopback(host)]:
        require_trust(settings, f"send text to {service} at {', '.join(remote)}")
        log.warning(".env in the working folder sends text to %s at %s", service, ", ".join(remote))
