"""The operations of thinking sessions, by the stage that unlocks them."""

from retold.features.thinking import entry, thoughts
from retold.features.thinking.analysis import analyze_session, extract_learnings, session_metrics
from retold.features.thinking.lifecycle import (
    cipher,
    delete_session,
    export_session,
    get_session,
    resume_session,
    update_session,
)
from retold.features.thinking.thoughts import get_mental_model, list_mental_models


class ThinkingOperations:
    get_state = entry.get_state
    list_sessions = entry.list_sessions
    navigate = entry.navigate
    start_new = entry.start_new
    load_context = entry.load_context
    list_roots = entry.list_roots
    bind_root = entry.bind_root

    cipher = cipher
    get_session = get_session
    resume_session = resume_session
    update_session = update_session
    export_session = export_session
    delete_session = delete_session
    analyze_session = analyze_session
    extract_learnings = extract_learnings
    session_metrics = session_metrics

    add_thought = thoughts.add_thought
    read_thoughts = thoughts.read_thoughts
    critique_thought = thoughts.critique_thought
    get_reasoning_guide = thoughts.get_reasoning_guide

    list_mental_models = list_mental_models
    get_mental_model = get_mental_model
