"""No copy of an upload is left where erasure would not find it."""

import re
import socket

from tests.product import eventually


def test_a_killed_server_leaves_no_file_of_an_upload(retold, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    server = retold.spawn("serve", "--port", "0", TMPDIR=str(temporary))
    port = int(eventually(lambda: re.search(r"is at http://127\.0\.0\.1:(\d+)", server.log.read_text()))[1])
    with socket.create_connection(("127.0.0.1", port)) as client:
        head = f"POST /v1/imports HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Length: {10**8}\r\n\r\n"
        client.sendall(head.encode() + b"hi\n" * 10**7)  # more than the sockets hold, so the server has saved some
        server.kill()
        server.wait()
    assert list(temporary.iterdir()) == []
