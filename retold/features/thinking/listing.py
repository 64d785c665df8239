"""The operations of thinking sessions, by the stage that unlocks them."""

from retold.features.thinking import entry, learning, managing, models, thoughts


class ThinkingOperations:
    get_state = entry.get_state
    list_sessions = entry.list_sessions
    navigate = entry.navigate
    start_new = entry.start_new
    load_context = entry.load_context
    list_roots = entry.list_roots
    bind_root = entry.bind_root

    cipher = managing.cipher
    get_session = managing.get_session
    resume_session = managing.resume_session
    update_session = managing.update_session
    export_session = managing.export_session
    delete_session = managing.delete_session
    analyze_session = learning.analyze_session
    extract_learnings = learning.extract_learnings
    session_metrics = learning.session_metrics

    add_thought = thoughts.add_thought
    read_thoughts = thoughts.read_thoughts
    critique_thought = thoughts.critique_thought
    get_reasoning_guide = thoughts.get_reasoning_guide

    list_mental_models = models.list_mental_models
    get_mental_model = models.get_mental_model
