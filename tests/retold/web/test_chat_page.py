"""The chat page, in a real browser."""

import json
from threading import Event

import pytest
from playwright.sync_api import expect

from tests.browser import watched
from tests.fakes.script import Answer, Failure, call
from tests.retold.features.chat.rig import calling, last_said, offered, rigged

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def rig(postgres, tmp_path_factory):
    with rigged(postgres, tmp_path_factory.mktemp("chat-page")) as made:
        yield made


def send(page, text):
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def test_steps_show_as_they_come_and_then_the_answer_and_its_artifacts(browser, rig, space):
    seen, model = Event(), rig.models["claude"]
    odd = {"content": [], "bibliography": [{"title": MARKUP, "url": "javascript:alert(1)"}], "isError": True}
    model.says(
        Answer(
            [call("literature__search_papers", query="caffeine"), call("odd__give", result=odd)], thinking="Search."
        ),
        lambda asked: seen.wait(60) and Answer(text=f"**Skip** late coffee. {MARKUP}"),
    )
    with watched(browser, rig.served.url) as page:
        page.goto(f"/?space={space}#/chat")
        send(page, "Does coffee matter?")
        page.get_by_text("literature › search_papers").click()
        expect(page.get_by_text("19 minutes")).to_be_visible()
        expect(page.get_by_text("Failed", exact=True)).to_be_visible()
        seen.set()

        expect(page.get_by_text(f"Skip late coffee. {MARKUP}")).to_be_visible()
        listed = page.get_by_role("region", name="Bibliography")
        expect(listed.get_by_role("listitem")).to_have_count(3)
        expect(listed.get_by_role("link")).to_have_count(2)
        with page.expect_download() as saved:
            listed.get_by_role("button", name="Download").click()
        assert json.loads(saved.value.path().read_text())[2]["title"] == MARKUP


def test_the_choices_and_the_history_are_sent_also_after_a_failure_and_a_reload(browser, rig, space):
    model = rig.models["openai"]
    model.says(*[Failure(503)] * 4, Answer(text="Hello, Vera."), calling("odd__note"), Answer(text="Still here."))
    with watched(browser, rig.served.url) as page:
        page.goto(f"/?space={space}#/chat")
        page.get_by_label("Speaking as").fill("Vera")
        page.get_by_role("combobox", name="Model").select_option("openai")
        page.get_by_role("checkbox", name="literature").uncheck()
        send(page, "Good day")
        expect(page.get_by_role("alert")).to_contain_text("Your message is kept")
        page.get_by_role("button", name="Try again").click()
        expect(page.get_by_text("tokens ·")).to_be_visible()

        page.reload()
        expect(page.get_by_role("log")).to_have_text("Good dayHello, Vera.")
        send(page, "Are you there?")
        expect(page.get_by_text("Still here.")).to_be_visible()

    asked = model.requests[5]
    assert asked.prompt == "Good day" and 'The user is "Vera"' in last_said(asked)
    assert not [name for name in offered(asked) if name.startswith("literature")]


def test_with_no_model_the_page_names_the_setting(browser, served, space):
    with watched(browser, served.url) as page:
        page.goto(f"/?space={space}#/chat")
        expect(page.get_by_text("RETOLD_PROVIDERS")).to_be_visible()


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
