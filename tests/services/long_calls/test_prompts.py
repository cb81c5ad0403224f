"""Long calls of a prompt skill."""


def test_a_long_prompt_skill_runs_in_a_runner(agent, make_skill, model, idle_runners, look_up):
    model.script("A summary.")
    executor = {"type": "prompt", "connection": model.connection, "model": "scripted", "template": "Sum up."}
    skill = make_skill(executor=executor, timeout_s=3600)
    call = agent.call(skill)
    assert (call["status"], model.chats) == ("running", [])
    idle_runners.start()
    assert (look_up(call)["result"], len(model.chats)) == ("A summary.", 1)
