"""The pages that show and correct the memory, in a browser."""

from itertools import combinations

import pytest
from playwright.sync_api import expect

from tests.events import chat, fact, relation
from tests.retold.web.scenes import CONFLICT, DEMO, DUPLICATE, TEAM, UNCLEAR, crowd

NAMES_IN_SIGHT = """() => {
    const frame = document.querySelector(".graph-frame > svg").getBoundingClientRect();
    const inside = (box) => box.left >= frame.left - 1 && box.right <= frame.right + 1
        && box.top >= frame.top - 1 && box.bottom <= frame.bottom + 1;
    return [...document.querySelectorAll("a.node")]
        .filter((node) => inside(node.querySelector("rect").getBoundingClientRect()))
        .map((node) => [node.ariaLabel, node.querySelector(".name").getBoundingClientRect()])
        .map(([name, box]) => ({ name, whole: inside(box), ...box.toJSON() }));
}"""


def overlap(one, other):
    return all(
        min(one[end], other[end]) - max(one[start], other[start]) > 1
        for start, end in (("left", "right"), ("top", "bottom"))
    )


def test_a_person_is_found_and_seen_as_of_a_day_and_a_fact_opens_its_quote(visitor):
    visitor.publish(*DEMO)
    page = visitor.open("people")
    page.get_by_role("searchbox").fill("Vanya")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Ivan Petrov").press("Enter")
    expect(visitor.card("Relations").get_by_role("link")).to_have_text(
        ["Masha", "Sofia", "Norvik", "Elin Berg", "Halden Systems"]
    )
    holding = page.locator(".span.holds")
    expect(holding.first).to_have_text("Tallinn")

    page.get_by_label("As of").fill("2023-06-01")
    expect(visitor.card("Facts on 1 Jun 2023")).to_contain_text("Halden Systems")
    page.reload()  # the day is in the address
    expect(holding.first).to_have_text("Riga")
    expect(visitor.card("Facts")).not_to_contain_text("Norvik")
    expect(visitor.card("Relations")).not_to_contain_text("Elin Berg")
    page.get_by_role("slider").press("ArrowRight")
    expect(visitor.card("Facts on 2 Jun 2023")).to_be_visible()

    page.get_by_role("button", name="Today", exact=True).click()
    tallinn = visitor.card("Facts").get_by_role("button", name="Tallinn")
    tallinn.press("Enter")
    expect(visitor.dialog.locator("mark")).to_have_text("we moved to Tallinn in January")
    expect(visitor.dialog).to_contain_text("Would you ever move to Berlin?")
    expect(visitor.dialog).to_contain_text("Another value from a later time")
    visitor.press("Show more", visitor.dialog)
    expect(visitor.dialog).to_contain_text("Cake calendar!")
    page.keyboard.press("Escape")
    expect(tallinn).to_be_focused()
    page.locator(".span", has_text="peanuts").click()
    expect(visitor.dialog).to_contain_text("known since 9 Apr 2022")


@pytest.mark.parametrize("visitor", [[422]], indirect=True)
def test_facts_are_set_ended_and_rejected_and_a_bad_date_loses_nothing(visitor):
    visitor.publish(*chat("Ann Lee: I live in Riga", "Ann Lee: I speak Dutch and French"))
    page, facts = visitor.open("people/Ann Lee"), visitor.card("Facts")
    visitor.press("Riga", facts)
    visitor.press("Set a new value")
    page.get_by_label("Value", exact=True).fill("Porto")
    page.get_by_label("True since").fill("last spring")
    visitor.press("Save")
    expect(visitor.dialog.get_by_role("alert")).to_contain_text("“True since” needs a year, a month or a day")
    expect(page.get_by_label("True since")).to_be_focused()
    page.get_by_label("True since").fill("2024-06")
    visitor.submit("Save")
    expect(facts.get_by_role("button", name="Porto")).to_contain_text("since Jun 2024")

    visitor.press("Language Dutch", facts)
    visitor.press("No longer true")
    page.get_by_label("Ended on").fill("2025")
    visitor.submit("End it")
    expect(facts.get_by_role("button", name="Language Dutch")).to_contain_text("– 2025")
    visitor.press("Language French", facts)
    visitor.press("Never true")
    visitor.submit("Reject it")
    expect(facts.get_by_role("button", name="Language French")).to_have_count(0)
    assert visitor.facts("Ann Lee") == {("city", "Porto")}
    assert visitor.facts("Ann Lee", "history") == {("city", "Riga"), ("language", "Dutch")}


def test_two_people_are_merged_and_parted_and_one_is_erased(visitor):
    visitor.publish(*chat("Ann Lee: I live in Riga", "Bea Fox: I'm vegetarian", "Cal Day: hi Ann Lee"))
    page = visitor.open("people/Bea Fox")
    visitor.press("Merge…")
    page.get_by_label("The same as").select_option(index=0)
    visitor.submit("Merge")
    expect(page.locator("h1")).to_have_text("Ann Lee")
    expect(visitor.card("Facts")).to_contain_text("vegetarian")

    visitor.press("Undo…", visitor.card("Merged into this profile").get_by_role("listitem").filter(has_text="Bea Fox"))
    visitor.submit("Part them")
    expect(visitor.card("Facts")).not_to_contain_text("vegetarian")

    visitor.press("Erase…")
    expect(visitor.dialog).to_contain_text("Their profile, with 1 message, 1 fact")
    expect(visitor.dialog).to_contain_text("in 1 message of someone else")
    assert visitor.facts("Ann Lee") == {("city", "Riga")}
    page.get_by_label("I understand").check()
    visitor.submit("Erase for good")
    expect(page.locator("tbody a")).to_have_text(["BFBea Fox", "CDCal Day"])


def test_a_group_is_a_node_of_its_own_that_one_member_can_leave(visitor):
    visitor.publish(TEAM, relation(1, "friendship", ("Kit Shaw", "friend"), ("Zed Orr", "friend")))
    page = visitor.open("graph")
    expect(page.locator(".edge")).to_have_count(5)
    page.locator(".hub").press("Enter")
    visitor.press("No longer true")
    page.get_by_label("For whom").select_option(label="Uma Rao")
    visitor.submit("End it")
    expect(page.locator(".edge.past")).to_have_count(1)

    page.get_by_role("link", name="Zed Orr").locator("rect").click()
    expect(page.locator("h1")).to_have_text("Around Zed Orr")
    page.get_by_label("How far").select_option("1")
    expect(page.locator(".node .name")).to_have_count(2)
    page.get_by_label("Past ones too").check()
    page.get_by_role("link", name="Kit Shaw").press("Enter")
    expect(page.locator("h1")).to_have_text("Around Kit Shaw")
    expect(page.get_by_label("How far")).to_have_value("1")
    expect(page.get_by_label("Past ones too")).to_be_checked()


def test_a_crowd_comes_a_page_at_a_time_and_its_graph_can_be_focused(visitor):
    visitor.publish(*crowd(70))
    page = visitor.open("people?kind=person")
    expect(page.locator("tbody tr")).to_have_count(50)
    visitor.press("Show more")
    expect(page.locator("tbody tr")).to_have_count(70)
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()

    page.get_by_role("link", name="Graph").click()
    expect(page.locator("a.node")).to_have_count(72)
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    expect(page.locator("a.node")).to_have_count(72)
    page.wait_for_selector(".graph-frame svg > g[transform]")
    names = page.evaluate(NAMES_IN_SIGHT)
    assert len(names) > 5 and all(name["height"] >= 12 and name["whole"] for name in names), names
    assert not [pair for pair in combinations(names, 2) if overlap(*pair)]
    visitor.press("Focus on someone")
    page.get_by_label("Find by name").fill("Jo Gray")
    expect(visitor.dialog.get_by_role("option")).to_have_text(["Jo Gray"])
    visitor.submit("Focus")
    expect(page.locator("a.node")).to_have_count(7)  # their manager, who has a manager and four more reports


@pytest.mark.parametrize("visitor", [[404]], indirect=True)
@pytest.mark.long
def test_every_kind_of_answer_closes_its_review(visitor):
    strangers = ("Dmitri", "Oscar", "Pablo", "Victor", "Hugo", "Igor")
    names = chat(*(f"Ben Ode: {name} lives in Lima" for name in strangers), chat="n")
    twins = [fact(n, "Joe Pike", "city", "Cork") | {"entity": {"id": f"j{n}", "name": "Joe Pike"}} for n in (1, 2)]
    visitor.publish(*CONFLICT, *DUPLICATE, *UNCLEAR, *names, *twins)
    page = visitor.open("reviews")

    def answer(question, button, submit=None, fill=lambda: None):
        review = page.get_by_role("article", name=question)
        visitor.press(button, review)
        if submit:
            fill()
            visitor.submit(submit)
        expect(review).to_have_count(0)

    sides = page.get_by_role("article", name="birthday").locator(".contender")
    expect(sides.locator("q")).to_have_text(["My birthday is March 3", "Ann's birthday is April 9"])
    one, other = sides.first.bounding_box(), sides.last.bounding_box()
    assert one["y"] == other["y"] and one["x"] + one["width"] < other["x"]

    [taken] = (one for one in visitor.get("/reviews")["items"] if (one["entity"] or {}).get("name") == "Igor")
    visitor.send(f"/reviews/{taken['review_id']}/resolve", {"reject": True})
    answer("Igor", "Someone new")
    expect(page.get_by_text("answered elsewhere")).to_be_visible()
    answer("birthday", "Keep 9 Apr")
    answer("Ida Marsh", "merge them")
    answer("Joe Pike", "keep them apart")
    answer("Whose city", "It is Eva Roos")
    answer("Dmitri", "Someone new")
    answer("Oscar", "another name", "Confirm", lambda: visitor.dialog.get_by_label("Name").fill("Oscar Wild"))
    answer("Pablo", "Someone known", "Choose", lambda: page.get_by_role("listbox").select_option(index=0))
    answer("Victor", "Reject", "Reject it")
    answer("Hugo", "Dismiss")
    expect(page.get_by_text("Nothing to review")).to_be_visible()

    assert visitor.facts("Ann Lee") == {("birthday", "--04-09"), ("city", "Lima")}
    assert visitor.facts("Eva Roos") == {("city", "Oslo")}
    assert [(entity["name"], entity["status"]) for entity in visitor.get("/entities")["items"]][2:] == [
        *((name, "active") for name in ("Dmitri", "Eva Keller", "Eva Roos")),
        ("Hugo", "pending"),
        *((name, "active") for name in ("Ida Marsh", "Joe Pike", "Joe Pike", "Oscar Wild")),
    ]
