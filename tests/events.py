"""Inbound events, written briefly."""

from datetime import UTC, datetime, timedelta

START = datetime(2024, 1, 1, 12, tzinfo=UTC)


def when(at):
    """A date as it is, or a number of minutes from the start."""
    if isinstance(at, str):
        return f"{at}T12:00:00+00:00" if len(at) == 10 else at
    return (START + timedelta(minutes=at)).isoformat()


def post(id_, sender, text, at=None, chat="chat", **more):
    sent_at = when(int(id_) if at is None else at)
    return {"chat": chat, "id": str(id_), "sender": sender, "sent_at": sent_at, "text": text, **more}


def chat(*lines, start=1, **more):
    """From lines such as "Ann Lee: hello"."""
    return [post(number, *line.split(": ", 1), **more) for number, line in enumerate(lines, start)]


def edit(id_, text, at="2025-01-01", chat="chat", **more):
    return {"type": "message.edited", "chat": chat, "id": str(id_), "text": text, "edited_at": when(at), **more}


def delete(id_, at="2025-02-01", chat="chat", **more):
    return {"type": "message.deleted", "chat": chat, "id": str(id_), "deleted_at": when(at), **more}


def entity(name, kind="person"):
    return {"id": f"crm:{name}", "name": name, "kind": kind}


def fact(id_, name, predicate, value, at="2024-01-01", **more):
    stated = {"entity": entity(name), "predicate": predicate, "value": value, "stated_at": when(at)}
    return {"type": "fact.stated", "id": str(id_), **stated, **more}


def item(id_, name, predicate, text, at="2024-01-01", **more):
    stated = {"entity": entity(name), "predicate": predicate, "text": text, "stated_at": when(at)}
    return {"type": "item.stated", "id": str(id_), **stated, **more}


def relation(id_, relation_type, *members, at="2024-01-01", **more):
    """Each member is (name, role), or (name, role, more fields)."""
    memberships = [{"entity": entity(name), "role": role, **(rest[0] if rest else {})} for name, role, *rest in members]
    stated = {"relation_type": relation_type, "members": memberships, "stated_at": when(at)}
    return {"type": "relation.stated", "id": str(id_), **stated, **more}


def withdraw(id_, **more):
    return {"type": "statement.withdrawn", "id": str(id_), "at": when("2025-03-01"), **more}
