"""Items, corrections that do what they say, and search by person, chat and date, in a browser."""

from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser import watched
from tests.events import entity, fact, item, post
from tests.retold.web.visitor import Visitor
from tests.served import Served

SOON = date.today() + timedelta(days=30)
MARKUP = "<img src=x onerror=alert(1)>"
ANN = {"id": "crm:Ann Lee", "name": "Ann Lee"}
CLUB = {"chat": "tg:1887766554", "chat_title": f"Book club {MARKUP}"}
SAID = [
    post(1, ANN, "I'll send the slides tomorrow", "2024-02-01", **CLUB),
    post(2, "Ben Ode", "Hello", "2024-02-02", **CLUB),
    post(3, "Ben Ode", "Happy birthday, Ann!", "2021-03-03", **CLUB),
    post(4, ANN, "My birthday is March 3", "2021-06-01", **CLUB),
    *(post(year, "Ben Ode", "Happy birthday, Ann!", f"{year}-03-03", **CLUB) for year in (2022, 2023, 2024)),
    post(5, ANN, "The kayak trip was wonderful", "2024-05-10", **CLUB),
    post(6, "Ben Ode", "Somebody borrowed the kayak", "2024-06-10", chat="tg:42", chat_title="Neighbours"),
    post(7, "Ben Ode", "The kayak needs paint", "2024-07-10", **CLUB),
    post(8, "Ben Ode", "Dmitri lives in Oslo", "2024-08-01", **CLUB),
]
STATED = [
    item("i1", "Ann Lee", "plan", f"Fly to Lisbon {MARKUP}", date=str(SOON)),
    item("i2", "Ann Lee", "event", "Ran the marathon", date="2023-05-14"),
    item("i3", "Ann Lee", "preference", "Likes a window seat"),
    item("i4", "Ann Lee", "health", "Has asthma"),
    item("i5", "Cal Day", "commitment", "Return the ladder", date="2024-01-05", properties={"to": entity("Ann Lee")}),
    fact("f1", "Ann Lee", "company", "Halden", "2020-01-01", valid_from="2020"),
    fact("f2", "Ann Lee", "company", "Norvik", "2025-06-01", valid_from="2025-06"),
    fact("f3", "Ann Lee", "allergy", "peanuts"),
    fact("f4", "Ann Lee", "allergy", "pollen"),
    fact("f5", "Ann Lee", "phone", "+351912345678"),
]


def by_keyboard(within, name):
    within.get_by_role("button", name=name).press("Enter")


def test_items_are_shown_and_changed_by_keyboard_on_kafka(browser, new_product):
    with Served(new_product("kafka")) as server, watched(browser, server.url) as page:
        visitor = Visitor(page, server, "default")
        visitor.publish(*SAID[:2], *STATED[:5])
        visitor.open("agenda")
        expect(visitor.card("Overdue").get_by_role("button")).to_contain_text(["Return the ladder", "send the slides"])
        expect(visitor.card("Overdue")).to_contain_text("Cal Day · Promise · to Ann Lee · due 5 Jan 2024")
        expect(visitor.card("Coming").get_by_role("button")).to_contain_text([f"Fly to Lisbon {MARKUP}"])

        by_keyboard(page, "send the slides")
        expect(visitor.dialog.locator("mark")).to_contain_text("send the slides tomorrow")
        expect(visitor.dialog).to_contain_text(f"In Book club {MARKUP}")
        visitor.dialog.get_by_role("link", name="Ann Lee").first.press("Enter")
        expect(visitor.card("Open")).to_contain_text("Overdue")
        expect(visitor.card("Preferences and health").get_by_role("button")).to_contain_text(["asthma", "window seat"])
        by_keyboard(visitor.card("Open"), "send the slides")
        by_keyboard(visitor.dialog, "Mark as done")
        expect(visitor.card("What happened").get_by_role("button")).to_contain_text(["Done", "Ran the marathon"])

        by_keyboard(visitor.card("Timeline"), "Ran the marathon")
        by_keyboard(visitor.dialog, "Correct…")
        expect(page.get_by_role("textbox", name="Text")).to_be_focused()
        page.keyboard.press("Control+A")
        page.keyboard.type("Ran the half marathon")
        page.keyboard.press("Tab")
        page.keyboard.type("2023-06\n")
        expect(visitor.card("What happened").get_by_role("button", name="half marathon")).to_contain_text("Jun 2023")
        by_keyboard(visitor.card("Coming"), "Fly to Lisbon")
        by_keyboard(visitor.dialog, "Mark as cancelled")
        expect(visitor.card("Coming")).to_have_count(0)
        by_keyboard(page, "asthma")
        by_keyboard(visitor.dialog, "Forget…")
        by_keyboard(visitor.dialog, "Forget it")
        expect(visitor.card("Preferences and health").get_by_role("button")).to_have_count(1)

        page.get_by_role("link", name="Agenda").press("Enter")
        expect(page.locator(".item")).to_contain_text(["Return the ladder"])
        page.get_by_label("Status").select_option("cancelled")
        expect(page.locator(".item")).to_contain_text(["Fly to Lisbon"])
        held = {(one["text"][:12], one["status"]) for one in visitor.get("/items", entity="Ann Lee")["items"]}
        assert held == {
            ("Ran the half", None),
            ("I'll send th", "done"),
            ("Fly to Lisbo", "cancelled"),
            ("Likes a wind", None),
        }


@pytest.mark.parametrize("visitor", [[422]], indirect=True)
def test_a_new_value_touches_only_the_fact_that_was_opened_and_search_keeps_to_its_filters(visitor):
    visitor.publish(*SAID, *STATED)
    page, facts = visitor.open("people/Ann Lee?as_of=2024"), visitor.card("Facts")
    expect(page.get_by_label("As of")).to_have_value("2024-12-31")
    expect(page.locator(".identity p")).to_contain_text("Halden · as of 31 Dec 2024")
    page.get_by_role("button", name="Today", exact=True).click()
    expect(page.locator(".identity p")).to_contain_text("Norvik")
    expect(facts.get_by_role("button", name="Birthday").locator("q")).to_have_text("My birthday is March 3")

    def new_value(old, new, why=None):
        by_keyboard(facts, old)
        by_keyboard(visitor.dialog, "Set a new value")
        expect(visitor.dialog).to_contain_text(f"The new value replaces “{old}”")
        if why:
            page.get_by_role("radio", name=why).check()
        page.get_by_label("Value", exact=True).fill(new)
        page.keyboard.press("Enter")

    for old, new, why in ("Halden", "Halden Systems", None), ("peanuts", "walnuts", "It was wrong"):
        new_value(old, new, why)
        expect(facts.get_by_role("button", name=new)).to_be_visible()
    new_value("+351912345678", "no number", "It has changed")
    expect(visitor.dialog.get_by_role("alert")).to_be_visible()
    assert ("phone", "+351912345678") in visitor.facts("Ann Lee")
    page.get_by_label("Value", exact=True).fill("+351912000111")
    visitor.submit("Save")
    assert visitor.facts("Ann Lee") - {("birthday", "--03-03")} == {
        *(("allergy", "walnuts"), ("allergy", "pollen")),
        *(("company", "Norvik"), ("phone", "+351912000111")),
    }
    assert visitor.facts("Ann Lee", "history") == {("company", "Halden Systems"), ("phone", "+351912345678")}
    visitor.press("Add a fact")
    page.get_by_role("combobox", name="Fact").select_option("company")
    expect(visitor.dialog).to_contain_text("It takes over from “Norvik”")

    visitor.open("people/Dmitri")
    by_keyboard(page, "Confirm…")
    visitor.dialog.get_by_label("Name").fill("Dmitri Orlov")
    page.keyboard.press("Enter")
    expect(page.locator(".identity .row")).to_have_text("Dmitri Orlov")
    assert visitor.get("/reviews")["items"] == []

    page.set_viewport_size({"width": 390, "height": 800})
    visitor.open("search?query=Ben kayak paint")
    hits = visitor.card("Messages").locator(".message")
    expect(page.get_by_role("region").first.get_by_role("button").first).to_contain_text("needs paint")
    expect(hits.first).to_be_in_viewport()
    page.get_by_role("searchbox").fill("kayak")
    by_keyboard(page, "Any chat…")
    expect(visitor.dialog.get_by_role("option")).to_have_count(2)
    page.keyboard.type("neigh\n")
    expect(hits).to_contain_text(["Neighbours"])
    expect(hits).to_have_count(1)
    page.get_by_role("button", name="Any chat", exact=True).click()
    by_keyboard(page, "Anyone…")
    expect(page.get_by_label("Find by name")).to_be_focused()
    page.keyboard.type("Ben\n")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.get_by_role("dialog")).to_have_count(0)
    by_keyboard(page, "Dates…")
    page.get_by_label("From").fill("2024-07-10")
    page.get_by_label("To", exact=True).fill("2024-07-10")
    page.reload()
    expect(page.get_by_role("button", name="Ben Ode", exact=True)).to_be_visible()
    expect(hits).to_contain_text([f"Book club {MARKUP}The kayak needs paint"])
    expect(hits).to_have_count(1)
    page.get_by_role("searchbox").fill("submarine")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing was found")).to_be_visible()


@pytest.mark.parametrize("visitor", [[404, 422]], indirect=True)
def test_a_date_that_cannot_be_is_refused_in_the_pages_words(visitor):
    visitor.publish(*STATED[5:7])
    page = visitor.open("people/Ann Lee")
    by_keyboard(visitor.card("Facts"), "Halden")
    by_keyboard(visitor.dialog, "Set a new value")
    for day, refusal in (
        ("2021-02-30", "“True since” is not in the calendar"),
        ("2021-13", "“True since” is not in the calendar"),
        ("2026", "“True since” is after this fact's end"),
    ):
        page.get_by_label("True since").fill(day)
        page.keyboard.press("Enter")
        expect(visitor.dialog.get_by_role("alert")).to_contain_text(refusal)
        expect(page.get_by_label("True since")).to_be_focused()
    page.get_by_label("True since").fill("2019")
    visitor.submit("Save")
    expect(visitor.card("Facts").get_by_role("button", name="Halden")).to_contain_text("2019 – Jun 2025")

    visitor.open("people/Ann Lee?as_of=soon")
    expect(page.get_by_role("alert")).to_contain_text("choose one under “As of”")
    visitor.open("runs/gone")
    expect(page.get_by_role("alert").locator("p")).to_have_text(
        f"No run is called 'gone' in the space '{visitor.space}'"
    )


def test_the_keyboard_goes_on_to_the_next_item_when_one_leaves_the_agenda(visitor):
    chores = ("Buy paint", "Call the roofer", "Dig the bed", "Empty the shed")
    visitor.publish(*(item(f"i{n}", "Ann Lee", "plan", text, date=f"202{n}") for n, text in enumerate(chores)))
    page = visitor.open("agenda")
    by_keyboard(page, "Call the roofer")
    by_keyboard(visitor.dialog, "Mark as done")
    expect(page.get_by_role("button", name="Dig the bed")).to_be_focused()
    page.keyboard.press("Enter")
    by_keyboard(visitor.dialog, "Forget…")
    by_keyboard(visitor.dialog, "Forget it")
    expect(page.get_by_role("button", name="Empty the shed")).to_be_focused()


def test_a_phone_shows_late_values_whole_on_the_timeline_and_breaks_names_at_hyphens(visitor):
    name = "Ann Wolkenstein-Rodriguez"
    visitor.publish(
        fact("f1", name, "city", "Riga", valid_from="1990"),
        fact("f2", name, "company", "Norvik Shipping", valid_from=str(date.today().year - 1)),
        item("i1", name, "event", "Ran the marathon", date=str(date.today())),
    )
    visitor.page.set_viewport_size({"width": 390, "height": 800})
    page = visitor.open(f"people/{name}")
    expect(page.locator(".lane .text-before")).to_have_text(["Norvik Shipping", "Ran the marathon"])
    assert page.locator(".lane button > span").evaluate_all("all => all.every(s => s.scrollWidth <= s.clientWidth)")

    visitor.open("graph")
    expect(page.get_by_role("link", name=name).locator("tspan")).to_have_text(["Ann Wolkenstein-", "Rodriguez"])


def test_the_lines_that_a_timeline_shows_last_do_not_pass_for_events(visitor):
    likes = [
        fact(f"f{n}", "Ann Lee", "likes", thing)
        for n, thing in enumerate(["tea", "jam", "figs", "rye", "dill", "kale", "plums", "cod", "oats"])
    ]
    visitor.publish(*likes, STATED[1])
    page = visitor.open("people/Ann Lee")
    visitor.press("Show 2 more lines")
    expect(page.locator(".lane > span")).to_have_text(["Likes", *[""] * 6, "Event", "Likes", ""])
