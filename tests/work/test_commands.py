def test_smoke(work):
    w = work.create_workflow("T", goal="Pick a database")
    a = work.start_action(w.id, tool="search", arguments={"q": 1}, reasoning="why")
    b = work.start_action(w.id, title="b", depends_on=[a.id])
    work.complete_action(a.id, result={"x": 1})
    work.record_artifact(w.id, "x", content="y")
    m = work.store_memory("The database is reset on Mondays", workflow_id=w.id, level="working")
    work.store_memory("The database is reset on Mondays at noon", level="procedural")
    assert work.search_memories("reset").items
    assert work.get_linked_memories(m.id).items
    assert work.get_memory(m.id).use_count == 2
    p = work.query_memories(limit=2)
    assert work.query_memories(limit=2, cursor=p.next_cursor).items
    work.optimize_working_memory(w.id, strategy="diversity", refill=True, size=3)
    work.auto_focus(w.id)
    work.load_cognitive_state(work.save_cognitive_state(w.id, "s").id)
    work.change_workflow_status(w.id, "completed")
    print(work.product.json("consolidate"), work.get_memory_statistics())
    for s in ["professional", "concise", "narrative", "technical"]:
        print(work.get_workflow_report(w.id, style=s).content)
    print(work.get_workflow_report(w.id, format="mermaid").content, work.get_memory_network().content)
    assert work.product.json("verify")["ok"]
    work.delete_workflow(w.id)
    assert work.product.json("verify")["ok"]
