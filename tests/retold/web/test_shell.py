"""What all pages share, in a browser."""

import re
from importlib.resources import files
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser import watched
from tests.events import chat, fact, item, post, relation
from tests.retold.web.scenes import record_workflow
from tests.served import Served

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
WRITING = re.compile("Add a fact|Merge|Erase|Set a new value|No longer true|Never true|Someone new|Dismiss")


def test_markup_stays_text_and_long_words_fit_a_phone_on_every_page(visitor):
    name, value = f"Eve {MARKUP}", MARKUP + "w" * 80
    visitor.publish(
        post(1, {"id": "crm:eve", "name": name}, f"I live in Riga. {value}", chat=MARKUP),
        *(fact(n, "eve", "hometown", value + str(n)) | {"entity": {"id": "crm:eve", "name": name}} for n in (1, 2)),
        relation(3, "friendship", (MARKUP, "friend", {"label": MARKUP}), ("Ann", "friend")),
        item(4, "Ann", "plan", value, date="2024-05"),
        {"text": MARKUP},
    )
    workflow_id, page = record_workflow(visitor.send, value, value), visitor.page
    visitor.send("/workflows", {"title": "Tagged", "tags": ["w" * 80]})
    page.set_viewport_size({"width": 360, "height": 740})

    def holds_it_as_text(part):
        expect(part).to_contain_text("<img src=x onerror")
        expect(part.locator("img, b")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, page.url
        assert part.evaluate("part => part.scrollWidth <= part.clientWidth")

    addresses = [
        "people",
        "search?query=Riga",
        "agenda",
        "graph",
        "reviews",
        "status",
        "workflows",
        f"workflows/{workflow_id}",
    ]
    for address in (*addresses, "people/Ann", "people/crm:eve"):
        title = page.title()
        visitor.open(address)
        expect(page).not_to_have_title(title)
        holds_it_as_text(page.get_by_role("main"))
    visitor.press("Riga", visitor.card("Facts"))
    expect(visitor.dialog.locator(".message p")).to_have_text(f"I live in Riga. {value}")
    holds_it_as_text(visitor.dialog)

    visitor.press("Close")
    visitor.press("Menu")
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("h1")).to_have_text("Runs")
    expect(page.get_by_role("navigation")).to_be_hidden()


def test_no_module_parses_a_string_as_markup():
    modules = list(Path(str(files("retold.web"))).rglob("*.js"))
    sinks = re.compile(r"\.(innerHTML|outerHTML|insertAdjacentHTML|setHTMLUnsafe|srcdoc)\b|document\.write|DOMParser")
    assert modules and [path.name for path in modules if sinks.search(path.read_text("utf-8"))] == []


def test_the_space_with_data_opens_and_then_a_key_is_needed_and_limits_what_is_offered(browser, retold):
    retold.ingest(*chat("Ann Lee: I live in Riga", "Ann Lee: Dmitri lives in Oslo", space="home"))
    retold.ingest(*chat("Wes Orr: hi", space="work"))
    with Served(retold) as server, watched(browser, server.url, refusals=[401]) as page:
        page.goto("/")
        expect(page.get_by_role("link", name="Ann Lee")).to_be_visible()
        page.get_by_role("combobox", name="Space").select_option("work")
        expect(page.locator("tbody a")).to_have_text(["WOWes Orr"])

        key = server.key("read", "home")
        page.get_by_role("link", name="Reviews").click()
        page.get_by_label("Key").fill("not-a-key")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("unknown")
        page.get_by_label("Key").fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text("Who is Dmitri?")).to_be_visible()  # the page asked for, in the key's own space
        expect(page.get_by_text("The link was to the space “work”, which your key cannot open")).to_be_visible()
        expect(page.get_by_role("button", name=WRITING)).to_have_count(0)
        expect(page.get_by_role("link", name="Import")).to_have_count(0)
        page.goto("/?space=home#/people/Ann Lee")
        page.get_by_role("button", name="Riga").last.click()
        expect(page.locator("mark")).to_have_text("I live in Riga")
        expect(page.get_by_role("button", name=WRITING)).to_have_count(0)
        assert key not in str(page.context.storage_state())

        page.keyboard.press("Escape")
        page.get_by_role("button", name="Sign out").click()
        page.get_by_label("Key").fill(server.key("write"))
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Reviews").click()
        page.get_by_role("button", name="Someone new").click()
        expect(page.get_by_text("Nothing to review")).to_be_visible()


@pytest.mark.parametrize("visitor", [[404]], indirect=True)
def test_a_failure_says_why_and_can_be_tried_again_and_the_theme_is_kept(visitor):
    page = visitor.open("people/Ann Lee")
    expect(page.get_by_role("alert")).to_contain_text("Nobody is called 'Ann Lee'")
    visitor.publish(*chat("Ann Lee: hi"))
    visitor.press("Try again")
    expect(page).to_have_title("Ann Lee · Retold")

    page.get_by_role("radio", name="Dark").check()
    visitor.open("nowhere").reload()
    expect(page.get_by_text("There is no such page")).to_be_visible()
    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 22, 21)")


def test_only_the_files_of_the_page_are_served(served):
    script = served.http.get("/static/app.js")
    assert script.headers["content-type"].startswith("text/javascript")
    assert served.http.get("/static/app.js", headers={"If-None-Match": script.headers["etag"]}).status_code == 304
    for name in ("%2e%2e/routes.py", "css", "nothing.js", "%00", "a" * 5000):
        assert served.http.get(f"/static/{name}").status_code == 404
