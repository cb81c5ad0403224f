"""Files as people really save them."""

import io
import json
import zipfile

import pytest

from skills_app.core.errors import Invalid
from skills_app.core.values.user_files import decoded
from skills_app.files.reader import read_tree
from skills_app.files.trees import from_upload
from tests.harness.clients import expect
from tests.harness.commands import run_command
from tests.harness.imports.workbooks import xlsx

SKILL_MD = "---\nname: {}\ndescription: 查询订单的物流状态\n---\n先问用户要订单号。\n"
HEADER = {"A2": "消息", "B2": "技能"}


def zip_with_names_in(encoding, files):
    """As Windows and macOS write it: nothing in the zip says which encoding the names have."""
    buffer = io.BytesIO()
    stand_ins = {chr(ord("J") + index) * len(name.encode(encoding)): name for index, name in enumerate(files)}
    with zipfile.ZipFile(buffer, "w") as archive:
        for stand_in, name in stand_ins.items():
            archive.writestr(stand_in, files[name])
    content = buffer.getvalue()
    for stand_in, name in stand_ins.items():
        content = content.replace(stand_in.encode(), name.encode(encoding))
    return content


@pytest.mark.parametrize(("encoding", "stated"), [("gbk", ""), ("utf-8", ""), ("shift_jis_2004", "shift_jis_2004")])
def test_a_zip_in_a_local_encoding(encoding, stated):
    text = "---\nname: a\ndescription: 商品の在庫\n---\n"
    files = {"商品/SKILL.md": text.encode(encoding), "商品/参考/使用方法.md": b"x"}
    [found] = read_tree(from_upload("a.zip", zip_with_names_in(encoding, files), stated)).found
    assert (found.folder, found.fields["description"], list(found.files)) == (
        "商品",
        "商品の在庫",
        ["参考/使用方法.md"],
    )


@pytest.mark.parametrize("around", ["```json\n{}\n```\n", "Here they are:\r\n\r\n```\r\n{}\r\n```\r\nAnything else?"])
@pytest.mark.parametrize("name", ["tools.json", "tools.txt"])
def test_json_in_a_code_fence(around, name):
    tools = json.dumps([{"name": "a", "description": "Use ``` for code.", "parameters": {}}], indent=2)
    [found] = read_tree(from_upload(name, around.format(tools).encode())).found
    assert found.fields["description"] == "Use ``` for code."


@pytest.mark.parametrize("message", ["I don’t know", "Rückerstattung bitte"])
def test_western_text_is_refused_and_not_read_as_chinese(message):
    text = "message,skill\n" + "Where is my order,order_query\n" * 9 + f"{message},refund\n"
    with pytest.raises(Invalid, match="state its encoding"):
        decoded(text.encode("cp1252"))
    assert decoded(text.encode("cp1252"), "cp1252") == decoded(text.encode("utf-16")) == text


def test_an_import_takes_a_stated_encoding(api, unique):
    name = unique("order")
    tools = json.dumps([{"name": name, "description": "查詢訂單", "parameters": {}}], ensure_ascii=False)
    expect(api.post("/imports", files={"file": ("tools.json", tools.encode("big5"))}, data={"encoding": "big5"}))
    assert "查詢訂單" in json.dumps(expect(api.get(f"/skills/{name}")), ensure_ascii=False)


def test_an_export_keeps_the_executable_bit(api, unique, tmp_path):
    name, folder = unique("report"), tmp_path / "source"
    folder.mkdir()
    (folder / "SKILL.md").write_text(SKILL_MD.format(name))
    for script, mode in (("run.sh", 0o755), ("library.sh", 0o644)):
        (folder / script).write_text(f"#!/bin/sh\necho {name}\n")
        (folder / script).chmod(mode)
    run_command("import", folder)

    exported = api.get("/export").content
    with zipfile.ZipFile(io.BytesIO(exported)) as archive:
        ours = [entry for entry in archive.infolist() if name.encode() in archive.read(entry)]
    assert [entry.filename.rpartition("/")[2] for entry in ours if entry.external_attr >> 16 & 0o100] == ["run.sh"]
    again = api.post("/imports", files={"file": ("skills.zip", exported)}, data={"only": name, "dry_run": "true"})
    assert expect(again)["unchanged"] == [name]

    run_command("export", tmp_path / "out")
    ours = [path for path in (tmp_path / "out").rglob("*.sh") if name in path.read_text()]
    assert [path.name for path in ours if path.stat().st_mode & 0o100] == ["run.sh"]


def upload_cases(api, agent, content):
    return api.post("/test-cases/import", files={"file": ("cases.xlsx", content)}, data={"agent": agent.name})


def test_cases_come_from_every_sheet_that_has_the_header(api, agent, make_skill):
    skill = make_skill()
    book = xlsx(
        Notes={"A1": "Read me"},
        Orders={"A1": "三月", **HEADER, "A3": "订单到哪了", "B3": skill, "A5": 1001, "B5": skill},
        Chat={**HEADER, "A3": "你好"},
    )
    assert expect(upload_cases(api, agent, book))["created"] == 3
    cases = expect(api.get("/test-cases", params={"agent": agent.name}))["results"]
    assert {case["message"]: case["skill"] or None for case in cases} == {
        "订单到哪了": skill,
        "1001": skill,
        "你好": None,
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (xlsx(Orders={**HEADER, "C2": "参数", "A7": "hi", "C7": "{id"}), "Orders: Line 7: The arguments"),
        (xlsx(Orders={**HEADER, "XFD5000": "stray"}), "too large to read"),
        (xlsx(Orders=HEADER)[:200], "The workbook cannot be read"),
    ],
    ids=["bad cell", "far cell", "cut off"],
)
def test_a_bad_workbook_is_refused_with_its_cause(api, agent, content, cause):
    assert cause in expect(upload_cases(api, agent, content), 400)["error"]["message"]
