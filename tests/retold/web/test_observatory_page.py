"""The observatory's page, in a real browser."""

from playwright.sync_api import expect

from tests.browser import watched
from tests.events import fact


def test_thoughts_branches_revisions_and_decisions_arrive(browser, served, space):
    def think(content, **more):
        served.post("/v1/thoughts", {"chain_id": chain, "content": content, **more}, space=space)

    with watched(browser, served.url) as page:
        page.goto(f"/?space={space}#/observatory")
        expect(page.get_by_text("Nobody is thinking yet")).to_be_visible()
        chain = served.post("/v1/thought-chains", {"title": "Pick a store"}, space=space)["chain_id"]
        expect(page.get_by_role("heading", name="Pick a store")).to_be_visible()

        think("<img src=x onerror=alert(1)> is only text")
        rows, detail = page.locator(".observatory-thought"), page.get_by_role("region", name="Thought", exact=True)
        expect(rows).to_contain_text(["<img src=x onerror=alert(1)> is only text"])
        think("Try Kafka", branch_id="kafka", branch_from=1)
        think("It was not text", revises=1, critique="Says who?")
        expect(rows).to_contain_text(["revised", "Try Kafka", "revises 1"])
        main, branch, revision = (
            circle.get_attribute("cx") for circle in page.locator(".observatory-node circle").all()
        )
        assert main == revision != branch
        expect(page.locator(".observatory-edge")).to_have_count(2)
        expect(page.locator(".observatory-revision")).to_have_count(1)
        expect(detail).to_contain_text("Says who?")
        detail.get_by_role("button", name="Revises 1").click()
        expect(detail).to_contain_text("is only text")

        served.post("/v1/events", [fact(1, "Ann Lee", "city", "Oslo")], space=space)
        expect(page.get_by_role("region", name="Decisions")).to_contain_text("City: Oslo")
        workflow = served.post("/v1/workflows", {"title": "Tune the index"}, space=space)["workflow_id"]
        listed = page.get_by_role("region", name="Sessions").get_by_role("link", name="Tune the index")
        expect(listed).to_contain_text("Active")
        served.post(f"/v1/workflows/{workflow}/status", {"status": "completed"}, space=space)
        expect(listed).to_contain_text("Completed")
        served.post("/v1/erase", {"all": True}, space=space)
        expect(page.get_by_text("Nobody is thinking yet")).to_be_visible()
        expect(page.get_by_role("region", name="Decisions")).not_to_contain_text("Oslo")


def test_it_reconnects_and_draws_what_it_missed(browser, served, space):
    chain = served.post("/v1/thought-chains", {"title": "Backward"}, space=space)["chain_id"]
    served.post("/v1/thoughts", {"chain_id": chain, "content": "The end", "number": 3, "total": 3}, space=space)
    keep_socket = "WebSocket = class extends WebSocket { constructor(url) { super(url); window.socket = this; } }"
    with watched(browser, served.url, viewport={"width": 390, "height": 800}) as page:
        page.add_init_script(keep_socket)
        page.goto(f"/?space={space}#/observatory/{chain}")
        expect(page.locator(".observatory-thought")).to_have_count(1)
        page.evaluate("socket.close()")
        served.post("/v1/thoughts", {"chain_id": chain, "content": "Its cause"}, space=space)
        expect(page.locator(".observatory-thought")).to_contain_text(["The end", "Its cause"])
        expect(page.locator(".observatory-edge.backward")).to_have_count(1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        page.goto(f"/?space={space}#/observatory/unknown")
        expect(page.get_by_text("There is no such session")).to_be_visible()
