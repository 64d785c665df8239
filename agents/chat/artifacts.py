"""Collects the artifacts of one reply."""

from retold.agents.chat.bibliography import BIBLIOGRAPHY, entries_of, merged
from retold.agents.chat.shapes import ChatArtifact
from retold.agents.chat.tools import Attachment
from retold.schemas import ids


def with_attachment(artifacts: list[ChatArtifact], new: Attachment, call_id: str) -> list[ChatArtifact]:
    """All bibliographies become one, in the place of the first."""
    content, listing = new.content, new.media_type == BIBLIOGRAPHY and isinstance(new.content, list)
    for at, known in enumerate(artifacts):
        if listing and known.media_type == BIBLIOGRAPHY and isinstance(known.content, list):
            works = merged([*known.content, *entries_of(content)])
            calls = tuple(dict.fromkeys((*known.call_ids, call_id)))
            return [
                *artifacts[:at],
                known.model_copy(update={"content": works, "call_ids": calls}),
                *artifacts[at + 1 :],
            ]
    added = ChatArtifact(
        id=ids.digest(call_id, len(artifacts)),
        media_type=new.media_type,
        title=new.title,
        position=len(artifacts),
        content=merged(entries_of(content)) if listing else content,
        encoding=new.encoding,
        call_ids=(call_id,),
    )
    return [*artifacts, added]
