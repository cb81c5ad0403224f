from tests.harness.clients import expect


def test_a_report_keeps_its_answers_until_their_user_is_erased(api, make_skill, add_case, evaluate, unique):
    skill, user = make_skill(description="Use for an order."), unique("user")
    edited, deleted = add_case("Where is my order?", skill), add_case("Cancel my order", skill, user=user)
    path = f"/evaluations/{evaluate(skill, connection='')['id']}/trials"

    def report():
        trials = expect(api.get(path))["results"]
        return [(each["message"], each["candidate"]) for each in trials if each["expected"] == skill]

    before = report()
    assert [message for message, _ in before] == ["Where is my order?", "Cancel my order"]
    expect(api.patch(f"/test-cases/{edited['id']}", json={"message": "Something else"}))
    assert api.delete(f"/test-cases/{deleted['id']}").status_code == 204
    assert report() == before

    assert expect(api.post("/erasures", json={"user": user}))["evaluation_answers"] == 1
    assert report() == before[:1]


def test_eval_cannot_tell_when_the_database_is_away(server, tmp_path):
    away = server.env | {"AGENT_SKILLS_DATABASE_URL": f"postgresql:///store?host={tmp_path}"}
    away["AGENT_SKILLS_SECRET_KEY"] = "a secret key for this test alone, and long enough to be taken"
    done = server.cli("eval", env=away, check=False)
    assert (done.returncode, "cannot be reached" in done.stderr) == (2, True), done.stderr
