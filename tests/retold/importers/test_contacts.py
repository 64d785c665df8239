"""Reading address books: Google's and Outlook's CSV, and vCard."""

from tests.retold.importers.exports import read

GOOGLE = (
    "First Name,Last Name,Nickname,Organization Name,E-mail 1 - Value,Phone 1 - Value,Address 1 - Label,"
    "Address 1 - City,Address 2 - Label,Address 2 - City,Relation 1 - Label,Relation 1 - Value\n"
)


def facts(found):
    stated = [event for event in found.events if event["type"] == "fact.stated" and "confidence" not in event]
    return [(event["entity"]["name"], event["predicate"], event["value"]) for event in stated]


def relations(found):
    stated = [event for event in found.events if event["type"] == "relation.stated"]
    return [(event["relation_type"], *(one["entity"]["name"] for one in event["members"])) for event in stated]


def test_only_the_home_address_gives_the_city():
    rows = "Ann,Lee,,,,,Work,Oslo,Home,Riga,,\nBob,Ray,,,,,Work ::: Home,Oslo ::: Bern,,,,\nCy,Fu,,,,,Work,Oslo,,,,\n"
    assert facts(read(GOOGLE + rows)) == [("Ann Lee", "city", "Riga"), ("Bob Ray", "city", "Bern")]
    assert facts(read("Name,Business City,Home City\nAnn Lee,Oslo,Riga\n")) == [("Ann Lee", "city", "Riga")]


def test_a_row_with_only_a_firm_or_an_email_is_kept():
    found = read(GOOGLE + ",,,Quill Dental,,+1 555 0100,,,,,,\n,,,,cy@example.org,,,,,,,\n")
    assert facts(found) == [("Quill Dental", "phone", "+1 555 0100"), ("cy@example.org", "email", "cy@example.org")]
    assert (found.events[0]["entity"]["kind"], found.problems) == ("organization", [])


def test_nicknames_and_relatives_reach_the_memory_and_a_second_import_adds_nothing(retold):
    rows = "Ann,Lee,Pixie,Norvik,,,,,,,Spouse,Bob Ray\nCy,Fu,Doc,,,,,,,,Partner,Di Ek\nEd,Ott,Ace,,,,,,,,,\n"
    (retold.folder / "c.csv").write_text(GOOGLE + rows)
    assert [retold.json("ingest", "c.csv")["accepted"] for _ in range(2)] == [5, 0]
    assert retold.facts() == [("Ann Lee", "company", "Norvik")]
    nicknamed = (
        "SELECT name FROM entities JOIN entity_aliases USING (entity_id)"
        " WHERE alias IN ('Pixie', 'Doc', 'Ace') ORDER BY 1"
    )
    assert retold.values(nicknamed) == ["Ann Lee", "Cy Fu", "Ed Ott"]
    assert relations(read(GOOGLE + rows)) == [("marriage", "Ann Lee", "Bob Ray"), ("couple", "Cy Fu", "Di Ek")]


def test_vcards_of_each_version_are_read():
    cards = [
        "VERSION:2.1\nN;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:Ek;Zo=\n=C3=AB;;;\nADR;WORK:;;;Oslo\nADR;HOME:;;;Riga",
        "VERSION:3.0\nN:Lee;Ann;;Dr.;\nFN:Lee\\, Ann\nORG:Quill\\, In\n c.;Sales\nPHOTO;ENCODING=b:AAAA\n AAAA\n"
        "item1.X-ABRELATEDNAMES:Bob Ray\nitem1.X-ABLabel:_$!<Spouse>!$_\nBDAY:1604-03-15",
        'VERSION:4.0\nFN:Cy Fu\nTEL;VALUE=uri;TYPE="voice,home":tel:+1-555-0100;ext=5\nBDAY:19850315',
    ]
    found = read("".join(f"BEGIN:VCARD\n{card}\nEND:VCARD\n" for card in cards).replace("\n", "\r\n"))
    assert facts(found) == [
        ("Zoë Ek", "city", "Riga"),
        ("Ann Lee", "company", "Quill, Inc."),
        ("Ann Lee", "birthday", "--03-15"),
        ("Cy Fu", "phone", "+1-555-0100"),
        ("Cy Fu", "birthday", "1985-03-15"),
    ]
    assert relations(found) == [("marriage", "Ann Lee", "Bob Ray")]


def test_a_cut_off_vcard_says_so_and_keeps_the_cards_before():
    found = read("BEGIN:VCARD\nFN:Ann Lee\nORG:Norvik\nEND:VCARD\nBEGIN:VCARD\nFN:Bob\nORG:Nor")
    assert facts(found) == [("Ann Lee", "company", "Norvik")] and "cut off" in found.refusal


def test_a_birthday_with_no_year_is_month_first_and_says_nothing_of_other_dates():
    card = "BEGIN:VCARD\nVERSION:4.0\nFN:Ann Lee\nBDAY:--0304\nEND:VCARD\n"
    for export in (card, "Name,Birthday\nAnn Lee,--03-04\n"):
        assert facts(read(export)) == [("Ann Lee", "birthday", "--03-04")]
    assert "day-first" in read("Name,Birthday\nAnn Lee,--03-14\nBob Ray,03/04/1990\n").refusal


def test_what_a_spreadsheet_computed_is_no_phone_and_an_exchange_path_is_no_email():
    found = read("Name,Phone,Email\nAnn Lee,-654,/o=Quill/cn=ann\nBob Ray,#NAME?,\nCy Fu,*100#,\n")
    assert facts(found) == [("Cy Fu", "phone", "*100#")]
    assert ["computed" in problem for problem in found.problems] == [True, True]


def test_a_fax_is_no_phone():
    lines = ("TEL;TYPE=work,fax:1", "TEL;HOME;FAX:2", "a.TEL:3", "a.X-ABLabel:_$!<WorkFAX>!$_", "TEL;TYPE=voice,fax:4")
    lines = [line.replace(":", ":+479123450") if line[-1].isdigit() else line for line in lines]
    card = "\n".join(("BEGIN:VCARD", "FN:Ann Lee", *lines, "END:VCARD"))
    table = "Name,Phone 1 - Label,Phone 1 - Value\nAnn Lee,Work Fax ::: Mobile,+4791234501 ::: +4791234504\n"
    assert facts(read(card)) == facts(read(table, "contacts.csv")) == [("Ann Lee", "phone", "+4791234504")]
