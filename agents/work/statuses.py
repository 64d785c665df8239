"""Which status may follow which."""

from collections.abc import Mapping

from retold.schemas.errors import IllegalChange
from retold.schemas.work.record import Record
from retold.schemas.work.workflows import ENDED

WORKFLOW = {"active": ("paused", *ENDED), "paused": ("active", *ENDED), "failed": ("active",)}
GOAL = WORKFLOW | {"planned": ("active", "paused", *ENDED), "failed": ("active", "planned", "abandoned")}
CHAIN = {"active": ("completed", "abandoned"), "completed": ("active",), "abandoned": ("active",)}


def check(rules: Mapping[str, tuple[str, ...]], record: Record, status: str, wanted: str) -> None:
    if wanted not in (allowed := rules.get(status, ())):
        way_on = f"it can become {' or '.join(allowed)}, not {wanted}" if allowed else "that is final"
        raise IllegalChange(f"the {record.NOUN} {record.id} is {status}; {way_on}")
