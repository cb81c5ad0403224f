import os
import re
import subprocess
import sys
from pathlib import Path

from tests.harness.clients import expect
from tests.harness.server import ROOT


def test_the_quick_start_runs_as_written(server, api, downstream):
    script = "\n".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/quick-start.md").read_text(), re.DOTALL))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environ = server.env | {"URL": server.url, "SERVICE": downstream.url, "PATH": path}
    subprocess.run(["sh", "-e", "-c", script], env=environ, check=True, capture_output=True)
    (request,) = downstream.requests
    assert (request.path, request.headers["Authorization"]) == ("/parcels/1001", "Bearer its-secret")
    assert expect(api.get("/calls", params={"skill": "parcel_status"}))["results"][0]["status"] == "ok"
    assert expect(api.get("/audit", params={"skill": "parcel_status"}))["results"][0]["action"] == "skill.rollback"


def test_every_link_in_the_manual_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
