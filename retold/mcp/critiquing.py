"""Adds a thought first and has it critiqued second: a client that is asked for a sample may never come back."""

from retold.features.arguments import Arguments
from retold.features.operation import Call
from retold.features.thinking import records
from retold.features.thinking.results import ThoughtReply
from retold.features.thinking.thoughts import add_thought, critique_thought, read_thoughts, reply_to
from retold.mcp.client_peer import InputNeeded
from retold.schemas.errors import RetoldError


def add_and_critique(call: Call, arguments: Arguments, added: str | None) -> ThoughtReply:
    """`added` is the thought's id, if this call is the repeat of one that asked for a sample."""
    given, failure = vars(arguments), None
    session_id = given["session_id"]
    added = added or add_thought.perform(call, arguments.model_copy(update={"critique": False})).thought.id
    [thought] = read_thoughts(call, session_id, thought_id=added).items
    try:
        thought = thought if thought.critique else critique_thought(call, session_id, added)
    except InputNeeded as needed:
        needed.result.request_state = added
        raise
    except RetoldError as error:
        failure = str(error)
    with records.rehearsal(call.system, call.space) as unit:
        return reply_to(unit, thought, failure, include_guide=given["include_guide"])
