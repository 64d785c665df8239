"""The chat page, in a real browser."""

import json
from threading import Event

import pytest
from playwright.sync_api import expect

from tests.browser import watched
from tests.fakes.script import Answer, Failure, call
from tests.retold.features.chat.rig import calling, last_said, offered, rigged

MARKUP = "<img src=x onerror=alert(1)>"
TABLE = f"| Drink | Hours |\n|---|--:|\n| tea \\| mate | {MARKUP} |"


@pytest.fixture(scope="module")
def rig(postgres, tmp_path_factory):
    with rigged(postgres, tmp_path_factory.mktemp("chat-page")) as made:
        yield made


def send(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def speak_as(page, name):
    page.get_by_role("group", name="Speaking as").get_by_role("button").press("Enter")
    expect(page.get_by_label("Find by name")).to_be_focused()
    page.keyboard.type(f"{name}\n")
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_known_person_stops_and_tries_again_and_finds_the_chat_later(browser, rig, space):
    rig.served.post("/v1/messages", {"text": "I live in Riga", "sender": "Ann Lee", "sender_id": "tg:7"}, space=space)
    asked, released, model = Event(), Event(), rig.models["claude"]
    model.says(
        lambda _: asked.set() or (released.wait(60) and Answer(text="The first try.")),
        Answer(text="The second try."),
        Answer(text=""),
    )
    with watched(browser, rig.served.url) as page:
        page.goto(f"/?space={space}#/chat")
        speak_as(page, "ann lee")
        page.get_by_role("textbox", name="Message").fill("Where do I live?")
        page.get_by_role("button", name="Send").dblclick()
        assert asked.wait(60)
        page.get_by_role("button", name="Stop").press("Enter")
        page.get_by_role("button", name="Try again").press("Enter")
        expect(page.get_by_text("The second try.")).to_be_visible()
        expect(page.get_by_role("textbox", name="Message")).to_be_focused()
        expect(page.get_by_text("tokens ·")).to_be_visible()
        released.set()
        send(page, "Say nothing")
        expect(page.get_by_role("alert")).to_contain_text("The model's reply was empty")

        page.get_by_role("link", name="New chat").click()
        expect(page.get_by_text("Ask anything")).to_be_visible()
        speak_as(page, "Bob")
        page.get_by_role("button", name="Earlier chats").press("Enter")
        page.get_by_role("searchbox").fill("second try")
        page.get_by_role("link", name="Where do I live?").press("Enter")
        said = ["Where do I live?", "The second try.", "Say nothing"]
        expect(page.locator(".chat-user, .chat-text")).to_have_text(said)
        expect(page.get_by_role("alert")).to_contain_text("The model's reply was empty")
        expect(page.get_by_role("group", name="Speaking as")).to_contain_text("Ann Lee")

    assert "Riga" in last_said(model.requests[0])
    assert [ann["producer_id"] for ann in rig.served.get("/v1/entities", search="ann", space=space)["items"]] == [
        "tg:7"
    ]


def test_an_answer_that_was_under_way_shows_after_a_reload_and_is_in_the_next_history(browser, rig, space):
    asked, released, model = Event(), Event(), rig.models["claude"]
    model.says(lambda _: asked.set() or (released.wait(60) and Answer(text="At last.")), Answer(text="Welcome."))
    with watched(browser, rig.served.url) as page:
        page.goto(f"/?space={space}#/chat")
        send(page, "Take your time")
        assert asked.wait(60)
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("No answer yet")
        released.set()
        expect(page.locator(".chat-text")).to_have_text("At last.")
        expect(page.get_by_role("alert")).to_have_count(0)
        send(page, "Thanks")
        expect(page.get_by_text("Welcome.")).to_be_visible()

    assert "At last." in json.dumps(model.requests[-1].body["messages"][1])


def test_steps_show_as_they_come_and_then_the_answer_and_its_artifacts(browser, rig, space):
    seen, model = Event(), rig.models["claude"]
    odd = {"content": [], "bibliography": [{"title": MARKUP, "url": "javascript:alert(1)"}], "isError": True}
    model.says(
        Answer(
            [call("literature__search_papers", query="caffeine"), call("odd__give", result=odd)], thinking="Search."
        ),
        lambda asked: seen.wait(60) and Answer(text=f"**Skip** late coffee. {MARKUP}\n{TABLE}"),
    )
    with watched(browser, rig.served.url) as page:
        page.goto(f"/?space={space}#/chat")
        send(page, "Does coffee matter?")
        page.get_by_text("literature › search_papers").click()
        expect(page.get_by_text("19 minutes")).to_be_visible()
        expect(page.get_by_text("Failed", exact=True)).to_be_visible()
        seen.set()

        expect(page.get_by_text(f"Skip late coffee. {MARKUP}")).to_be_visible()
        page.reload()
        expect(page.get_by_role("log").locator("summary")).to_contain_text(["Memory", "Thinking", "Done", "Failed"])
        expect(page.get_by_text(f"Skip late coffee. {MARKUP}")).to_have_count(1)
        expect(page.get_by_role("row")).to_have_text(["DrinkHours", f"tea | mate{MARKUP}"])
        listed = page.get_by_role("region", name="Bibliography")
        expect(listed.get_by_role("listitem")).to_have_count(3)
        expect(listed.get_by_role("link")).to_have_count(2)
        with page.expect_download() as saved:
            listed.get_by_role("button", name="Download").click()
        assert json.loads(saved.value.path().read_text())[2]["title"] == MARKUP


@pytest.mark.long
def test_the_choices_and_the_history_are_sent_also_after_a_failure_and_a_reload(browser, rig, space):
    model = rig.models["openai"]
    model.says(*[Failure(503)] * 4, Answer(text="Hello, Vera."), calling("odd__note"), Answer(text="Still here."))
    with watched(browser, rig.served.url) as page:
        page.goto(f"/?space={space}#/chat")
        speak_as(page, "Vera")
        page.get_by_role("combobox", name="Model").select_option("openai")
        page.get_by_role("checkbox", name="literature").uncheck()
        send(page, "Good day")
        expect(page.get_by_role("alert")).to_contain_text("Your message is kept")
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("Your message is kept")
        page.get_by_role("button", name="Try again").click()
        expect(page.get_by_text("tokens ·")).to_be_visible()

        page.reload()
        expect(page.locator(".chat-user, .chat-text")).to_have_text(["Good day", "Hello, Vera."])
        send(page, "Are you there?")
        expect(page.get_by_text("Still here.")).to_be_visible()

    asked = model.requests[5]
    assert asked.prompt == "Good day" and 'The user is "Vera"' in last_said(asked)
    assert not [name for name in offered(asked) if name.startswith("literature")]


def test_with_no_model_the_page_names_the_setting(browser, served, space):
    with watched(browser, served.url) as page:
        page.goto(f"/?space={space}#/chat")
        expect(page.get_by_text("RETOLD_PROVIDERS")).to_be_visible()


@pytest.mark.long
def test_other_peoples_chats_are_read_only_once_that_is_ticked(browser, rig, space):
    rig.served.post("/v1/messages", {"text": "I keep bees.", "sender": "Alice", "chat": "hers"}, space=space)
    model = rig.models["claude"]
    model.says(Answer(text="No idea."), Answer(text="Alice does."))
    with watched(browser, rig.served.url) as page:
        page.goto(f"/?space={space}#/chat")
        send(page, "Who keeps bees?")
        expect(page.get_by_text("tokens ·")).to_be_visible()
        page.get_by_role("checkbox", name="All chats").check()
        send(page, "Who keeps bees?")
        expect(page.get_by_text("Alice does.")).to_be_visible()

    assert ["I keep bees" in last_said(asked) for asked in model.requests] == [False, True]
