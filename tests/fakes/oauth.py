"""An OAuth server on loopback. Its tokens are unsigned, as the local broker takes them."""

import json
import time
from base64 import b64encode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl


def token(scope, seconds):
    claims = {"sub": "retold", "scope": scope, "iat": int(time.time()) - 5, "exp": time.time() + seconds}
    parts = (urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "none"}, claims))
    return ".".join([*parts, ""])


class FakeOAuth(ThreadingHTTPServer):
    client, secret = "retold", "dummy-secret"

    def __init__(self, seconds=3600):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.seconds, self.expiries = f"http://127.0.0.1:{self.server_port}/token", seconds, []

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, form = self.server, dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        known = (
            self.headers["Authorization"] == f"Basic {b64encode(f'{server.client}:{server.secret}'.encode()).decode()}"
        )
        status, answer = 401, {"error": "invalid_client"}
        if known and form["grant_type"] == "client_credentials":
            server.expiries.append(time.time() + server.seconds)
            status, answer = (
                200,
                {"access_token": token(form.get("scope", ""), server.seconds), "expires_in": server.seconds},
            )
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
