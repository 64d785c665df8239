def test_smoke(work):
    w = work.create_workflow("T", goal="G", idempotency_key="a", metadata={"b": None, "a": 1e100})
    assert w == work.create_workflow("T", goal="G", idempotency_key="a", metadata={"b": None, "a": 1e100})
    g = work.create_goal(w.id, "sub")
    work.record_thought("x", workflow_id=w.id)
    work.record_thought("y", workflow_id=w.id, branch_id="b", branch_from=1, type="decision")
    work.record_thought("y", workflow_id=w.id, branch_id="b", revises=1)
    assert not work.change_goal_status(g.id, "completed").root_finished
    assert work.get_workflow(w.id).workflow == w
    w2 = work.create_workflow("other")
    p = work.list_workflows(limit=1)
    assert work.list_workflows(cursor=p.next_cursor).items == [w]
    assert work.product.json("verify")["ok"]
    print(work.delete_workflow(w.id))
    assert work.product.values("select count(*) from thoughts") == [1]
    assert work.product.json("verify")["ok"]
