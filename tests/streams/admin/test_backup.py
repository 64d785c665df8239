"""An export is the whole memory, and a restore is all of it or nothing."""

import pytest

from tests.events import chat, edit, fact, post
from tests.streams.admin.traces import verified

ONTOLOGY = '[predicates.shoe_size]\nrule = "one"\n'


@pytest.fixture
def source(hosted):
    retold = hosted()
    retold.ingest(*chat("Ann Lee: I live in Oslo", "Bob Ray: My wife Masha works at Norvik"))
    retold.ingest(edit(1, "I live in Bergen"), fact(1, "Dee", "hobby", "chess", space="other"))
    retold.json("export", "whole")
    retold.file = retold.folder / "whole"
    return retold


@pytest.mark.long
def test_a_memory_moves_to_kafka_and_back_and_goes_on(source, hosted, model):
    cluster, back, calls = hosted("kafka"), hosted(), model.calls
    cluster.json("restore", source.file)
    assert cluster.views() == source.views()
    cluster.ingest(post(3, "Ann Lee", "I live in Rome"))
    cluster.json("export", "moved")
    assert back.run("restore", "-", stdin=(cluster.folder / "moved").read_bytes()).code == 0
    assert back.views() == cluster.views()
    back.ingest(post(4, "Ann Lee", "I live in Porto"))
    assert ("Ann Lee", "city", "Porto") in back.facts()
    assert model.calls == calls + 2
    assert verified(cluster) and verified(back)


def test_restoring_again_adds_only_what_is_new(source, hosted):
    copy = hosted()
    events = copy.json("restore", source.file)["events"]
    assert copy.json("restore", source.file) == {"events": 0, "already_there": events}
    source.ingest(post(3, "Ann Lee", "I live in Rome"))
    source.json("export", "whole")
    assert copy.json("restore", source.file)["already_there"] == events
    assert copy.views() == source.views()


@pytest.mark.parametrize(("exporting", "restoring"), [(["--space", "new"], []), ([], ["--space", "new"])])
def test_one_space_moves_alone_with_its_ontology(source, hosted, exporting, restoring):
    (source.folder / "more.toml").write_text(ONTOLOGY)
    source.json("ontology", "set", "more.toml")
    source.ingest(fact(1, "Eve", "shoe_size", "38", space="new"))
    source.json("export", "one", *exporting)
    copy = hosted()
    copy.ingest(post(1, "Zed", "I live in Rome"))
    copy.json("restore", source.folder / "one", *restoring)
    copy.ingest(fact(2, "Eve", "shoe_size", "39", at="2024-06-01", space="new"))
    assert copy.facts() == [("Eve", "shoe_size", "39"), ("Zed", "city", "Rome")]
    assert verified(copy)


def test_a_damaged_or_foreign_file_restores_nothing(source, hosted):
    whole, copy = source.file.read_bytes(), hosted()
    lines = whole.splitlines(keepends=True)
    for body, complaint in [
        (whole[: len(whole) // 2], "cut off"),
        (b"".join(lines[:-1]), "cut off"),
        (b"".join(lines[:3] + lines[4:]), "checksum"),
        (whole.replace(b"Bergen", b"Berlin"), "checksum"),
        (whole.replace(b'"seq":1,', b'"seq":"1",'), "damaged"),
        (whole + whole, "checksum"),
        (source.write(chat("Ann Lee: hello")).read_bytes(), "retold ingest"),
        (b"", "not a file from"),
    ]:
        outcome = copy.run("restore", "-", stdin=body)
        assert outcome.code == 1 and complaint in outcome.err
    assert copy.values("SELECT count(*) FROM retold_log.events") == [0]
    assert copy.run("restore", "-", stdin=b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n")).code == 0
    assert copy.views() == source.views()


@pytest.mark.parametrize("log", ["embedded", "kafka"])
@pytest.mark.long
def test_a_target_with_another_history_is_refused(source, hosted, log):
    copy = hosted(log)
    copy.json("restore", source.file)
    copy.ingest(post(3, "Ann Lee", "I live in Porto", chat="another"))
    source.ingest(post(3, "Ann Lee", "I live in Rome"))
    source.json("export", "whole")
    views, outcome = copy.views(), copy.run("restore", source.file)
    assert outcome.code == 1 and "another history" in outcome.err
    assert copy.views() == views
    assert verified(copy)
