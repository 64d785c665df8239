"""Access tokens for SASL/OAUTHBEARER: from an OAuth server by client credentials, or from a file."""

import asyncio
import ssl
import time
from pathlib import Path
from threading import Lock
from urllib.parse import quote_plus

from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError

from retold.schemas.errors import Unavailable
from retold.streams.log.kafka.cluster import Cluster

_URL = "RETOLD_KAFKA_OAUTH_TOKEN_URL"


class Tokens(AbstractTokenProvider):  # type: ignore[misc]
    """One for all of a process's clients. Each new connection asks it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, self._lock = cluster, Lock()
        self._token, self._renew_at = "", 0.0
        self.failure: Unavailable | None = None  # of the last try

    async def token(self) -> str:
        try:
            token = await asyncio.to_thread(self._current)
        except Unavailable as error:
            self.failure = error
            raise KafkaConnectionError("no token") from None  # any other error would end aiokafka's own tasks
        self.failure = None
        return token

    def extensions(self) -> dict[str, str]:
        return dict(self._cluster.oauth.extensions)

    def _current(self) -> str:
        if file := self._cluster.oauth.token_file:
            return _read(file)
        with self._lock:
            if time.monotonic() >= self._renew_at:
                self._token, seconds = self._fetch()
                self._renew_at = time.monotonic() + seconds / 2
            return self._token

    def _fetch(self) -> tuple[str, float]:
        import httpx2

        cluster, oauth, trusted = self._cluster, self._cluster.oauth, ssl.create_default_context()
        if cluster.ca_file:
            trusted.load_verify_locations(cluster.ca_file)
        url = oauth.token_url or ""
        form = {"grant_type": "client_credentials"} | ({"scope": oauth.scope} if oauth.scope else {})
        client = quote_plus(cluster.username or ""), quote_plus(cluster.password or "")
        try:  # plain HTTP is for this machine alone, so it takes no proxy
            answer = httpx2.post(url, data=form, auth=client, verify=trusted, trust_env=url.startswith("https:"))
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unavailable(f"cannot get a token for Kafka: {type(error).__name__}; check {_URL}") from None
        if not answer.is_success:
            check = f"{_URL}, RETOLD_KAFKA_USERNAME, RETOLD_KAFKA_PASSWORD and RETOLD_KAFKA_OAUTH_SCOPE"
            raise Unavailable(f"the OAuth server gave no token for Kafka: HTTP {answer.status_code}; check {check}")
        try:
            granted = answer.json()
            return granted["access_token"].strip(), float(granted.get("expires_in") or 60)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Unavailable(f"the OAuth server's answer has no access_token; check {_URL}") from None


def _read(file: Path) -> str:
    try:
        if token := file.read_text("ascii").strip():
            return token
        cause = "it is empty"
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", "it holds no token")
    raise Unavailable(f"cannot read RETOLD_KAFKA_OAUTH_TOKEN_FILE {file}: {cause}")
