from tests.harness.clients import expect


def listed(api, agent):
    cases = expect(api.get("/test-cases", params={"agent": agent.name}))["results"]
    return [(case["message"], case["skill"], case["arguments"]) for case in cases]


def test_a_case_from_a_call_leaves_out_what_is_bound_or_masked(api, agent, make_skill, downstream):
    downstream.on("/orders", {})
    parameters = {name: {"type": "string"} for name in ("order", "customer", "password")}
    skill = make_skill(parameters=parameters, bind={"customer": "user"}, executor=downstream.executor("/orders"))
    call = agent.call(skill, {"order": "SO-1", "password": "hunter22"}, user="u1", message="查一下 SO-1")
    expect(api.post(f"/calls/{call['call_id']}/test-case"), 201)
    assert listed(api, agent) == [("查一下 SO-1", skill, {"order": "SO-1"})]
    expect(api.post(f"/calls/{call['call_id']}/test-case"), 409)

    silent = agent.call(skill, {"order": "SO-2"}, user="u1")
    assert (
        "without the user's message"
        in expect(api.post(f"/calls/{silent['call_id']}/test-case"), 400)["error"]["message"]
    )


def test_an_import_is_whole_or_nothing_and_safe_to_repeat(api, agent, make_skill):
    skill = make_skill()

    def upload(text):
        return api.post("/test-cases/import", files={"file": ("cases.csv", text.encode())}, data={"agent": agent.name})

    rows = f"Message;Skill\r\nWhere is it?;{skill.upper()}\r\n你好;none\r\n"
    assert (
        expect(upload(rows + "Oops;missing\r\n"), 400)["error"]["message"]
        == "Line 4: skill: No skill is called missing."
    )
    assert "An earlier line" in expect(upload(rows + "Where is it?;none\r\n"), 400)["error"]["message"]
    assert listed(api, agent) == []
    assert expect(upload(rows)) == {"created": 2, "updated": 0, "unchanged": 0}
    assert expect(upload(rows.replace("none", skill))) == {"created": 0, "updated": 1, "unchanged": 1}
    assert listed(api, agent) == [("Where is it?", skill, None), ("你好", skill, None)]


def test_a_case_can_be_changed_and_removed_but_not_by_a_viewer(api, agent, make_skill, as_role):
    skill = make_skill()
    case = expect(api.post("/test-cases", json={"message": "a\0b", "skill": skill}), 201)
    path = f"/test-cases/{case['id']}"
    expect(api.patch(path, json={"arguments": {"n": 10**20}}))
    assert listed(api, agent) == [("a\\u0000b", skill, {"n": 10**20})]
    assert as_role("viewer").get(path).status_code == 403
    assert api.delete(path).status_code == 204
    assert listed(api, agent) == []


def test_lint_sees_siblings_and_the_live_version(api, make_skill, make_agent, new_version):
    description = "当用户询问某个商品是否有库存时，用于查询指定仓库中该商品的实时库存数量。"
    sibling = make_skill(description=description)
    api.make_skill(description=description, allowlist=[make_agent().name])
    skill = make_skill(description="当用户询问订单状态时，用于查询订单。")
    assert expect(api.get(f"/skills/{skill}/lint"))["findings"] == []

    required = {"sku": {"description": "商品条码，13 位数字", "required": True}}
    number = new_version(skill, description=description.replace("实时", ""), parameters=required)
    advice = expect(api.get(f"/skills/{skill}/lint", params={"version": number}))
    assert [finding["code"] for finding in advice["findings"]] == ["breaking_change", "close_sibling"]
    assert sibling in advice["findings"][1]["message"]
    assert advice["tokens"] > 40
