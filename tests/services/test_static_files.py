import re

from tests.harness.clients import Client


def test_a_browser_keeps_the_files_of_this_version_only(server):
    with Client(server.url, "no-key") as browser:
        addresses = re.findall(r'"(/static/[^"]+)"', browser.get("/sign-in").text)
        answers = [browser.get(address) for address in addresses]
        types = {answer.headers["Content-Type"].partition(";")[0] for answer in answers}
        assert types == {"image/svg+xml", "font/woff2", "text/css", "text/javascript"}
        assert all("immutable" in answer.headers["Cache-Control"] for answer in answers)
        other_version = browser.get("/static/0000000000/css/base.css")
        assert (other_version.status_code, other_version.headers["Cache-Control"]) == (200, "no-store")
        for missing in ("/static/", "/static/0/nothing.css", "/static/0/%2e%2e/manage.py", "/static/0/%00"):
            assert browser.get(missing).status_code == 404, missing
