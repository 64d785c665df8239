"""Someone at the page, who can also see what the API holds."""

from playwright.sync_api import expect


class Visitor:
    def __init__(self, page, served, space):
        self.page, self.served, self.space = page, served, space

    def publish(self, *events):
        return self.served.post("/v1/events", events, space=self.space, wait=True)

    def send(self, route, body=None):
        return self.served.post(f"/v1{route}", body, space=self.space)

    def get(self, route, **query):
        return self.served.get(f"/v1{route}", space=self.space, **query)

    def facts(self, name, tense="facts"):
        return {(entity["predicate"], entity["value"]) for entity in self.get(f"/entities/{name}")[tense]}

    def extend_ontology(self, text):
        path = self.served.product.folder / f"{self.space}.toml"
        path.write_text(text)
        self.served.product.json("ontology", "set", path, "--space", self.space)

    def open(self, address):
        self.page.goto(f"/?space={self.space}#/{address}")
        return self.page

    def card(self, name):
        return self.page.get_by_role("region", name=name)

    @property
    def dialog(self):
        return self.page.get_by_role("dialog").last

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name).click()

    def submit(self, name):
        """Presses the button of the dialog on top, and waits until all have closed."""
        self.dialog.get_by_role("button", name=name, exact=True).click()
        expect(self.page.get_by_role("dialog")).to_have_count(0)
