"""The operations on what people said, and the facts that it gave."""

from retold.features.admin import history, operating
from retold.features.memory import corrections, messages, people, search


class MemoryOperations:
    publish = messages.publish
    add_message = messages.add_message
    get_receipt = messages.get_receipt
    list_messages = messages.list_messages
    get_conversation = messages.get_conversation
    list_chats = messages.list_chats

    list_entities = people.list_entities
    profile = people.profile
    timeline = people.timeline
    brief = people.brief
    list_relations = people.list_relations
    get_fact = people.get_fact
    get_relation = people.get_relation

    recall = search.recall
    context = search.context
    ask = search.ask

    list_reviews = corrections.list_reviews
    resolve_review = corrections.resolve_review
    set_fact = corrections.set_fact
    end_fact = corrections.end_fact
    end_relation = corrections.end_relation
    reject_fact = corrections.reject_fact
    reject_relation = corrections.reject_relation
    merge = corrections.merge
    unmerge = corrections.unmerge

    list_runs = history.list_runs
    reprocess = history.reprocess
    diff_run = history.diff_run
    promote_run = history.promote_run
    erase = history.erase

    status = operating.status
    list_spaces = operating.list_spaces
    get_ontology = operating.get_ontology
    list_dead_letters = operating.list_dead_letters
    retry_dead_letter = operating.retry_dead_letter
    discard_dead_letter = operating.discard_dead_letter
