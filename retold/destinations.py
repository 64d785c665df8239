"""Where `.env` sends text: says so, and keeps the secrets that libraries find by themselves from going along."""

import logging
import os
import re
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from retold.schemas.errors import Misconfigured
from retold.settings import ModelChoice, Settings

log = logging.getLogger(__name__)

# Each SDK reads these from the process's environment, and sends them as headers with every request.
_SDK_HEADERS = {
    "claude": ("ANTHROPIC_CUSTOM_HEADERS",),
    "openai": ("OPENAI_CUSTOM_HEADERS", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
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
    """What to tell the user, if it is `.env` that has chosen this provider or its address."""
    environment, choice = settings.environment, settings.models[provider, task]
    if task == "EXTRACTION":
        chosen_by_file = settings.extractor == provider and environment.from_file("EXTRACTOR")
    else:
        chosen_by_file = environment.from_file("PROVIDERS", "EXTRACTOR")
    if not (chosen_by_file or choice.url_from_file):
        return None
    # Only the host: the rest of a URL may hold a token.
    where = f" at {urlsplit(choice.url).netloc.rpartition('@')[2]}" if choice.url else ""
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
    # `sslkey=ENGINE:KEY` loads a library, and a service file may say that too.
    if ":" in os.path.splitdrive(str(given.get("sslkey", "")))[1] or given.keys() & {"service", "servicefile"}:
        raise Misconfigured(".env may not choose a service file or an SSL engine; set RETOLD_DATABASE_URL in the shell")
    hosts = [host for name in ("host", "hostaddr") for host in str(given.get(name, "")).split(",") if host]
    _announce("Postgres", (host for host in hosts if not host.startswith("/")))
    if not hosts:
        return url
    return make_conninfo(url, password=given.get("password", ""), passfile=f"{os.devnull}/none")


def announce_kafka(settings: Settings) -> None:
    if settings.kafka and settings.environment.from_file("KAFKA"):
        _announce("Kafka", ((url.rpartition(":")[0] or url).strip("[]") for url in settings.kafka.addresses))


def _announce(service: str, hosts: Iterable[str]) -> None:
    if remote := [host for host in hosts if not is_loopback(host)]:
        log.warning(".env in the working folder sends text to %s at %s", service, ", ".join(remote))
