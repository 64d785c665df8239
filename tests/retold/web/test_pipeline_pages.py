"""The pages that operate the pipeline, in a browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser import watched
from tests.events import chat, fact, post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer, Failure
from tests.product import eventually
from tests.retold.web.scenes import record_workflow
from tests.retold.web.visitor import Visitor
from tests.served import Served

CARS = '[predicates.car]\nrule = "one"\nphrases = ["I drive a {value}"]'
WHATSAPP = "25/03/2024, 10:15 - Ann Lee: I live in Riga\n25/03/2024, 10:16 - Ben Ode: We stayed at the Alfama inn\n"


def upload(visitor, name, content):
    visitor.page.get_by_label("Export files").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": content}
    )
    visitor.page.get_by_role("button", name="Import").click()
    return visitor.card(name).first


@pytest.mark.long
def test_an_empty_space_leads_to_an_upload_whose_messages_can_be_searched(visitor):
    page = visitor.open("people")
    page.locator(".empty").get_by_role("link", name="Import a chat").click()
    held = []
    page.route("**/v1/imports*", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/imports*"):
        outcome = upload(visitor, "Trip.txt", WHATSAPP.encode())
    expect(outcome.get_by_role("progressbar")).to_be_visible()
    visitor.press("Import")
    expect(page.get_by_text("The import is under way")).to_be_visible()
    expect(upload(visitor, "Trip.txt", WHATSAPP.encode())).to_contain_text("Waiting for the import before it")
    held[0].continue_()
    expect(visitor.card("Trip.txt")).to_contain_text(["0 new events, 2 known already", "2 new events"])

    outcome = upload(visitor, "log.csv", b"sender,date,text\nCal Day,03/04/2024 10:00,hello\n")
    expect(outcome).to_contain_text("choose “Day first” or “Month first” under “Dates”")
    expect(outcome.locator(".danger").first).to_contain_text("Nothing was imported")
    expect(page.locator(".drop")).to_contain_text("log.csv")
    page.get_by_label("Dates").select_option(label="Day first")
    visitor.press("Import")
    expect(outcome).to_contain_text("1 new event")
    stray = json.dumps(post(1, "Di Eng", "hi", space=f"{visitor.space}-b"))
    expect(upload(visitor, "a.jsonl", stray.encode())).to_contain_text(f"1 event named the space {visitor.space}-b")
    expect(visitor.card("a.jsonl").get_by_role("link", name="See the people")).to_have_count(0)
    expect(upload(visitor, "photo.png", b"\x89PNG\r\n\x1a\n\0\0").locator(".danger").last).to_contain_text("photo.png")
    assert visitor.facts("Ann Lee") == {("city", "Riga")}

    page.get_by_role("link", name="Search").click()
    expect(page.get_by_placeholder("A question")).to_be_focused()
    page.keyboard.type("Alfama\n")
    visitor.press("We stayed at the Alfama inn", visitor.card("Messages"))
    expect(visitor.dialog).to_contain_text("In Ann Lee, Ben Ode")
    expect(visitor.dialog).to_contain_text("I live in Riga")


@pytest.mark.long
def test_a_run_is_started_compared_and_promoted(visitor):
    mentors = '[relations.mentorship]\nroles = ["mentor", "mentee"]\n'
    visitor.extend_ontology(mentors + 'labels = { sensei = "mentor" }')
    visitor.publish(*chat("Ann Lee: I drive a Volvo", "Ben Ode: hi", "Ann Lee: my sensei Dmitri is great"))
    visitor.send("/merge", {"entity": "Dmitri", "into": "Ben Ode"})
    visitor.extend_ontology(mentors + CARS)
    page = visitor.open("runs")
    visitor.press("Start a run")
    visitor.submit("Start")
    expect(visitor.card("Added").locator("q")).to_have_text("I drive a Volvo")
    expect(visitor.card("Lost")).to_contain_text("Mentorship")
    expect(visitor.card("Overruled by a person")).to_contain_text("Dmitri")
    assert visitor.facts("Ann Lee") == set()

    visitor.press("Promote")
    visitor.submit("Promote")
    expect(page.locator("tbody .badge")).to_have_text(["Standby", "Live"])
    assert visitor.facts("Ann Lee") == {("car", "Volvo")}
    page.get_by_role("link", name="Reviews").click()
    expect(page.get_by_role("article")).to_contain_text("You merged Dmitri")


def test_dead_letters_are_retried_and_discarded(visitor):
    visitor.publish(fact(1, "Ben", "car", "Saab"), fact(2, "Ben", "boat", "Nimbus"))
    visitor.page.clock.install()
    page = visitor.open("status")
    expect(visitor.card("Lag")).to_contain_text("Extraction")
    expect(visitor.card("Spend")).to_contain_text("$0.00")
    car, boat = (page.get_by_role("article").filter(has_text=value) for value in ("Saab", "Nimbus"))
    visitor.extend_ontology(CARS)
    visitor.press("Retry", car)
    expect(car).to_have_count(0)
    visitor.press("Retry", boat)
    expect(page.get_by_text("It failed again")).to_be_visible()
    visitor.press("Discard", boat)
    visitor.submit("Discard it")
    expect(page.get_by_text("Nothing has failed")).to_be_visible()
    assert visitor.facts("Ben") == {("car", "Saab")}

    visitor.publish(*(fact(3 + n, "Ben", name, "Old") for n, name in enumerate(("bike", "sled", "raft"))))
    visitor.served.post("/v1/events", [fact(1, "Ben", "bike", "Old")], space=f"{visitor.space}-b", wait=True)
    page.clock.run_for(5000)
    expect(page.get_by_role("article")).to_have_count(3)  # with no reload
    visitor.extend_ontology(CARS + '\n[predicates.bike]\nrule = "one"')
    visitor.press("Retry all")
    expect(page.get_by_text("2 failed again")).to_be_visible()
    visitor.press("Discard all")
    visitor.submit("Discard them")
    expect(page.get_by_text("Nothing has failed")).to_be_visible()
    assert visitor.facts("Ben") == {("car", "Saab"), ("bike", "Old")}
    assert len(visitor.served.get("/v1/dead-letters", space=f"{visitor.space}-b")["items"]) == 1


def test_a_workflow_shows_its_parts_and_gives_a_report(visitor):
    workflow_id = record_workflow(visitor.send)
    visitor.send("/workflows", {"title": "Water the plants"})
    page = visitor.open("workflows")
    page.get_by_label("Tag").fill("#Research")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Choose a database").click()

    expect(visitor.card("Goals").locator("li li li")).to_contain_text("Repeat it on a cold cache")
    expect(visitor.card("Actions").locator("li li")).to_contain_text("The disk was full")
    visitor.press("#1")  # what the last action requires
    expect(page.get_by_text('"rows": 51000')).to_be_visible()
    expect(visitor.card("Thoughts")).to_contain_text("Do we need more than one writer?")
    expect(visitor.card("Artifacts")).to_contain_text("Final output")
    expect(visitor.card("Memories")).to_contain_text("COPY beats INSERT")

    visitor.press("Report")
    page.get_by_label("Format").select_option("json")
    with page.expect_download() as download:
        visitor.submit("Download")
    assert download.value.suggested_filename == "Choose a database.json"
    assert json.loads(download.value.path().read_text())["workflow"]["workflow_id"] == workflow_id


def test_a_failed_run_a_limit_on_cost_and_an_outage_say_so(browser, retold):
    retold.ingest(*chat("Ann Lee: I live in Riga", "Ben Ode: I keep bees"))
    with FakeAnthropic(respond=lambda _: Answer(stop="refusal")) as model:
        retold.use_model(model)
        retold.environment |= {"RETOLD_EXTRACTOR": "claude", "RETOLD_WINDOW_WAIT": "0"}
        with Served(retold) as server, watched(browser, server.url, refusals=[409]) as page:
            visitor = Visitor(page, server, "default")
            visitor.open("runs")
            visitor.press("Start a run")
            page.get_by_label("Most to spend").fill("0.000001")
            page.keyboard.press("Enter")
            expect(visitor.dialog.get_by_role("alert")).to_contain_text("would cost more than “Most to spend” allows")
            expect(page.locator("tbody .badge")).to_have_text(["Live", "Nothing read"])
            expect(page.get_by_role("link", name="Compare")).to_have_count(0)
            with watched(browser, server.url) as other:
                Visitor(other, server, "default").open(f"runs/{visitor.get('/runs')['items'][1]['run']}")
                expect(other.get_by_text("This run has read nothing")).to_be_visible()
            page.get_by_label("Most to spend").fill("")
            page.keyboard.press("Enter")
            expect(visitor.dialog.get_by_role("alert")).to_contain_text("on the Status page")
            page.keyboard.press("Escape")
            expect(page.locator("tbody .badge")).to_have_text(["Live", "Failed"])
            visitor.open(f"runs/{visitor.get('/runs')['items'][1]['run']}")
            expect(page.get_by_text("This run has failed")).to_be_visible()
            expect(page.get_by_role("button", name="Promote")).to_have_count(0)
            visitor.press("Remove…")
            visitor.submit("Remove it")
            expect(page.locator("tbody .badge")).to_have_text(["Live"])

            visitor.open("import")
            outcome = upload(visitor, "Trip.txt", WHATSAPP.encode())
            expect(outcome.locator(".danger")).to_contain_text("could read none of the messages")
            model.respond = lambda _: Failure(401)
            visitor.send("/dead-letters/discard")
            visitor.send("/events", [post(9, "Ann Lee", "I moved to Porto")])
            eventually(lambda: visitor.get("/status")["paused"])
            outcome.get_by_role("link", name="See the reasons").click()
            expect(page.get_by_text("Extraction waits: claude answered 401")).to_be_visible()
            expect(visitor.card("Dead letters")).to_contain_text("work is held up")
