"""The operations on what people said, and the facts that it gave."""

from retold.features.admin import dead_letters, diff, erasure, runs
from retold.features.admin.status import list_spaces, status
from retold.features.memory import (
    answers,
    assistant,
    briefs,
    corrections,
    forgetting,
    items,
    merges,
    messages,
    ontology,
    people,
    reviews,
    search,
)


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
    brief = briefs.brief
    list_relations = people.list_relations
    get_fact = people.get_fact
    get_relation = people.get_relation

    list_items = items.list_items
    get_item = items.get_item
    update_item = items.update_item

    add = assistant.add
    remember = assistant.remember
    forget = forgetting.forget
    recall = search.recall
    context = search.context
    ask = answers.ask

    list_reviews = reviews.list_reviews
    resolve_review = reviews.resolve_review
    set_fact = corrections.set_fact
    replace_fact = corrections.replace_fact
    end_fact = corrections.end_fact
    end_relation = corrections.end_relation
    reject_fact = corrections.reject_fact
    reject_relation = corrections.reject_relation
    confirm_entity = merges.confirm_entity
    merge = merges.merge
    list_merged = merges.list_merged
    unmerge = merges.unmerge

    list_runs = runs.list_runs
    reprocess = runs.reprocess
    diff_run = diff.diff_run
    promote_run = runs.promote_run
    name_run = runs.name_run
    delete_run = runs.delete_run
    erase = erasure.erase
    get_retention = erasure.get_retention
    set_retention = erasure.set_retention
    end_retention = erasure.end_retention

    status = status
    list_spaces = list_spaces
    get_ontology = ontology.get_ontology
    list_dead_letters = dead_letters.list_dead_letters
    retry_dead_letter = dead_letters.retry_dead_letter
    discard_dead_letter = dead_letters.discard_dead_letter
    retry_all_dead_letters = dead_letters.retry_all_dead_letters
    discard_all_dead_letters = dead_letters.discard_all_dead_letters
