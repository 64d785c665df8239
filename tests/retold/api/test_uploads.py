"""No copy of an upload is left where erasure would not find it."""

import os
import subprocess
import sys
import tempfile

from retold.api.uploads import Upload
from tests.served import Served

KILLED = "import os, retold.api.uploads as u; (kept := u.Upload('old.txt')).path.write_text('hi'); os._exit(1)"


def test_a_server_removes_the_uploads_of_a_killed_one_and_leaves_those_in_use(retold, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    subprocess.run([sys.executable, "-c", KILLED], env=os.environ | {"TMPDIR": str(temporary)}, check=False)
    (in_use := Upload("new.txt")).path.write_text("hi")
    assert len(list(temporary.glob("*/*.txt"))) == 2

    with Served(retold):
        assert list(temporary.glob("*/*.txt")) == [in_use.path]
