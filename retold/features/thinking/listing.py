"""The operations of thinking sessions, by the stage that unlocks them."""

from retold.features.thinking import analysis, entry, lifecycle, thoughts


class ThinkingOperations:
    get_state = entry.get_state
    list_sessions = entry.list_sessions
    navigate = entry.navigate
    start_new = entry.start_new
    load_context = entry.load_context
    list_roots = entry.list_roots
    bind_root = entry.bind_root

    cipher = lifecycle.cipher
    get_session = lifecycle.get_session
    resume_session = lifecycle.resume_session
    update_session = lifecycle.update_session
    export_session = lifecycle.export_session
    delete_session = lifecycle.delete_session
    analyze_session = analysis.analyze_session
    extract_learnings = analysis.extract_learnings
    session_metrics = analysis.session_metrics

    add_thought = thoughts.add_thought
    read_thoughts = thoughts.read_thoughts
    critique_thought = thoughts.critique_thought
    get_reasoning_guide = thoughts.get_reasoning_guide

    list_mental_models = thoughts.list_mental_models
    get_mental_model = thoughts.get_mental_model
