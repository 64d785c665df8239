"""Reading email."""

import tracemalloc
from email.message import EmailMessage

import pytest

from retold.importers.exports import read_exports
from retold.importers.reading import Reading
from tests.retold.importers.exports import as_bytes, email, mbox, read, zipped

HTML = "Content-Type: text/html\n"
THEIRS = "I live in Oslo"


def test_an_email_is_a_message_with_its_sender_time_title_and_files():
    built = EmailMessage()
    built["From"], built["Subject"], built["Message-ID"] = '"Roux, Renée" <R@example.org>', "AW: Grüße", "<a@x>"
    built["Date"] = "Tue, 4 Mar 2025 10:15:00 +0300"
    built.set_content("Ich wohne in Zürich", charset="latin-1", cte="quoted-printable")
    built.add_alternative("<p>Ich wohne in Zürich</p>", subtype="html")
    built.add_attachment(b"%PDF", "application", "pdf", filename="résumé.pdf")
    [event] = read(built.as_bytes()).events
    assert event.pop("chat").startswith("mail:")
    assert event == {
        "id": "a@x",
        "sender": {"id": "mail:r@example.org", "name": "Renée Roux"},
        "sent_at": "2025-03-04T10:15:00+03:00",
        "text": "Ich wohne in Zürich",
        "chat_title": "Grüße",
        "attachments": [{"kind": "file", "name": "résumé.pdf"}],
    }


def test_thunderbirds_folders_are_known_by_their_indexes(tmp_path):
    files = {"Inbox": mbox(email("one", "a")), "Inbox.sbd/Acme Inc": mbox(email("two", "b"))}
    files |= {f"{name}.msf": "// <!-- <mdb:mork:z" for name in files} | {"other": mbox(email("three", "c"))}
    (tmp_path / "Inbox.sbd").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(as_bytes(content))
    assert read(zipped(files)).column("text") == ["one", "two"]
    assert len(list(read_exports([("mail", tmp_path)], Reading()))) == 2


def test_a_thread_is_one_chat_in_any_order_and_across_files():
    emails = [
        email("three", "c", more="In-Reply-To: <b@x>\n"),
        email("one", "a", "Plans"),
        email("two", "b", more="In-Reply-To: <a@x>\nReferences: <a@x>\n"),
        email("other", "d", "Plans"),
    ]
    for export in (mbox(*emails, emails[1]), zipped({f"{n}.eml": one for n, one in enumerate(emails)})):
        found = read(export)
        chats = found.column("chat")
        assert chats[0] == chats[1] == chats[2] != chats[3]
        assert found.column("reply_to") == ["b@x", None, "a@x", None]
        assert read(emails[2]).column("chat") == chats[:1]


@pytest.mark.parametrize(
    "rest",
    [
        f"\n\nOn Tue, Mar 4, 2025 at 9:00\u202fAM Bob Ray <\nbob@example.org> wrote:\n\n> {THEIRS}",
        f"\n\nBob <bob@example.org> schrieb am Di., 4. März 2025,\n09:00:\n\n> {THEIRS}",
        f"\n\nвт, 4 мар. 2025 г. в 09:00, Bob <bob@example.org>:\n{THEIRS}",
        f"\n\nSent from my iPhone\n\n> On 4 Mar 2025, at 09:00, Bob wrote:\n> {THEIRS}",
        f"\n\n______________\nFrom: Bob Ray\nSent: Tuesday\nTo: Ann\nSubject: Plans\n\n{THEIRS}",
        f"\nKimden: Bob <bob@example.org>\nTarih: 4 Mart 2025 09:00\nKime: Ann\nKonu: Plans\n{THEIRS}",
        f"   On Tuesday, March 4, 2025 at 09:00:00 AM GMT, Bob <bob@example.org> wrote:  {THEIRS}",
        f"\n-------- Original message --------From: Bob Date: 4/3/25 {THEIRS}",
        f"\n---- On Tue, 04 Mar 2025 09:00:00 +0000 Bob <bob@example.org> wrote ----\n{THEIRS}",
        f"\nOn Tuesday, Bob wrote:\n{THEIRS}",
        "\n-- \nAnn Lee, Norvik",
    ],
)
def test_what_is_quoted_or_signed_is_not_the_senders_words(rest):
    assert read(email(f"Yes.{rest}")).said == [("Ann Lee", "Yes.")]


@pytest.mark.parametrize(
    "quote", [f"<blockquote><p>{THEIRS}</p></blockquote>", f'<div class="yahoo_quoted"><div>{THEIRS}</div></div>']
)
def test_html_loses_its_markup_and_its_quotes(quote):
    assert read(email(f"<style>p {{}}</style><p>Tea &amp; cake</p>{quote}", more=HTML)).column("text") == ["Tea & cake"]


@pytest.mark.parametrize(
    "text",
    [
        "At 10:30 my landlord wrote:\nplease leave\n\nSo I live in Riga now",
        "My trip\nFrom: London\nTo: Paris\nDate: 3 May\n\nI am vegan",
        "hi\n\nFrom 10:30 I am free\nNote: bring tea",
    ],
)
def test_words_that_only_look_like_a_quote_or_a_new_email_stay(text):
    found = read(mbox(email(text)))
    assert (found.column("text"), found.problems) == ([text], [])


def test_answers_between_quoted_lines_stay():
    text = "See you at 10:30 in 2026.\nBob wrote:\n> Where?\nRiga\n> Job?\nNorvik"
    assert read(email(text)).column("text") == ["See you at 10:30 in 2026.\nRiga\nNorvik"]


def test_a_forward_belongs_to_its_author():
    text = f"Look\n\n---------- Forwarded message ---------\nFrom: Bob Ray <bob@example.org>\nDate: Tue\n\n{THEIRS}"
    found = read(email(text, subject="Fwd: Plans"))
    assert found.column("text") == ["Look", THEIRS]
    assert found.column("forwarded_from") == [None, {"id": "mail:bob@example.org", "name": "Bob Ray"}]


def test_bulk_mail_drafts_and_trash_are_skipped_and_lists_can_be_asked_for():
    headers = ["List-Unsubscribe: <x>", "Precedence: bulk", "Auto-Submitted: auto-replied", "Auto-Submitted: no"]
    headers += [f"X-Gmail-Labels: Opened,{label}" for label in ("Spam", "Drafts", "Trash")]
    emails = [email("hi", str(n), more=f"{header}\n") for n, header in enumerate(headers)]
    export = mbox(*emails, email("hi", sender="no-reply@example.org"))
    found = read(export)
    assert (found.column("id"), found.tally.skipped) == (["3@x"], {"bulk": 5, "hidden": 1, "deleted": 1})
    assert len(read(export, channels=True).events) == 5


def test_an_email_with_no_date_costs_only_itself():
    found = read(zipped({"a.eml": email("hi").replace("Tue, 4 Mar", "soon"), "b.eml": email("ho", "b")}))
    assert found.column("text") == ["ho"]
    assert "a.eml:1: it has no Date" in found.problems[0]


def test_an_attachment_is_not_held_in_memory(tmp_path):
    parts = "--b\n\nhi\n--b\nContent-Type: image/png\n\n" + ("A" * 999 + "\n") * 20_000 + "--b--"
    (path := tmp_path / "a.mbox").write_text(mbox(email(parts, more="Content-Type: multipart/mixed; boundary=b\n")))
    tracemalloc.start()
    [arrival] = read_exports([("a.mbox", path)], Reading())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert b'"text":"hi"' in arrival.body and peak < 5_000_000


@pytest.mark.parametrize(
    ("written", "read_as"),
    [
        ("Tue, 4 Mar 2025 3:15:00 PM +0200", "15:15:00+02:00"),
        ("Tue, 4 Mar 2025 12:15 AM -0530", "00:15:00-05:30"),
        ("Tue, 4 Mar 2025 10:15:00 +02:00", "10:15:00+02:00"),
        ("Tue, 4 Mar 2025 10:15:00 GMT+2", "10:15:00+02:00"),
        ("Tue, 4 Mar 2025 10:15:00 CET", "10:15:00+01:00"),
        ("Tue Mar 4 10:15:00 EST 2025", "10:15:00-05:00"),
        ("Tue, 4 Mar 2025 10:15:00 -0000 (UTC)", "10:15:00+00:00"),
        ("2025-03-04T10:15:00+02:00", "10:15:00+02:00"),
    ],
)
def test_a_date_that_bends_the_standard_keeps_its_hour_and_zone(written, read_as):
    bent = email("hi").replace("Tue, 4 Mar 2025 10:15:00 +0300", written)
    assert read(bent).column("sent_at") == [f"2025-03-04T{read_as}"]


def test_html_that_the_reader_never_saw_is_left_out():
    body = f'<div style="color:red; DISPLAY: none"><div>preview</div>{THEIRS}</div><div>hi</div>'
    assert read(email(body, more=HTML)).column("text") == ["hi"]


def test_flowed_text_loses_its_padding():
    flowed = email("I come \n From Riga", more="Content-Type: text/plain; format=flowed\n")
    assert read(flowed).column("text") == ["I come From Riga"]
