"""Every event type says whose data it holds."""

import pytest

from retold.agents.redaction import Redaction
from retold.schemas.events.claims import ClaimsEvent
from retold.schemas.events.envelope import Event
from retold.schemas.events.payload import Erased, Impersonal, Payload
from retold.schemas.topics import Topic
from tests.events import START


@pytest.mark.parametrize("base", [Payload, ClaimsEvent])
def test_an_event_type_that_declares_no_subjects_cannot_be_defined(base):
    with pytest.raises(TypeError, match=r"Reacted does not say whose data it holds.*subjects\(\).*Impersonal"):

        class Reacted(base):
            NAME = "message.reacted"
            emoji: str


def test_erasure_takes_a_new_event_type_by_its_declaration_alone():
    class Reacted(Payload):
        NAME = "message.reacted"
        source: str

        def subjects(self, space):
            return (self.source,)

    class Counted(Impersonal):
        NAME = "messages.counted"

    def left_of(data):
        return Redaction({"erased": None}, {}).apply(Event("space", "id", Topic.WORK, "", 1, START, data)).data

    assert left_of(Reacted(source="erased")) == Erased()
    assert left_of(Reacted(source="kept")) == Reacted(source="kept")
    assert left_of(Counted()) == Counted()
