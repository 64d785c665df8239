"""A schema registry on loopback, with as much of Confluent's API as serializers and Retold use."""

import json
import re
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit


class FakeRegistry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.schemas, self.failure = f"http://127.0.0.1:{self.server_port}", [], None
        self.authorization = None

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, subject, schema):
        schema = schema | {"subject": subject}
        if not (found := [known for known in self.schemas if known.items() >= schema.items()]):
            version = 1 + sum(known["subject"] == subject for known in self.schemas)
            self.schemas.append(schema | {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4()), "version": version})
        return (found or self.schemas)[-1]

    def find(self, path):
        def paths(one):
            subject = f"/subjects/{one['subject']}/versions/{one['version']}"
            return f"/schemas/ids/{one['id']}", f"/schemas/guids/{one['guid']}", subject

        return next((one for one in self.schemas if path in paths(one)), None)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        subject = re.match("/subjects/([^/?]+)", self.path)[1]
        schema = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._answer(200, self.server.register(unquote(subject), schema))

    def do_GET(self):
        self.server.authorization = self.headers["Authorization"]
        if self.server.failure:
            self._answer(self.server.failure, {"error_code": self.server.failure, "message": "No"})
        elif found := self.server.find(unquote(urlsplit(self.path).path)):
            self._answer(200, found)
        else:
            self._answer(404, {"error_code": 40403, "message": "Schema not found"})

    def _answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
