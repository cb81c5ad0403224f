import re

from playwright.sync_api import expect

PASSWORD = "correct horse 电池 staple"


def password_link(server, name):
    return re.search(r"/set-password/\S+", server.cli("reset-password", "--user", name).stdout)[0]


def choose_password(page, password):
    page.get_by_label("New password", exact=True).fill(password)
    page.get_by_label("New password again").fill(password)
    page.get_by_role("button", name="Set password").click()


def attempt(page, name, password):
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password").fill(password)
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in").click()


def test_a_link_sets_a_password_once_and_lifts_a_lockout(sign_in, server, unique):
    name = unique("person")
    server.python(
        f"from skills_app.models import User; User.objects.create_user({name!r}, password={PASSWORD!r}, role='viewer')"
    )
    page = sign_in(None)
    page.goto("/agents")
    attempt(page, name, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("is wrong")
    for password in ["wrong"] * 4 + [PASSWORD]:
        attempt(page, name, password)
    expect(page.get_by_role("alert")).to_contain_text("Too many failed attempts")

    link = password_link(server, name)
    page.goto(link)
    choose_password(page, "short")
    expect(page.locator(".errors")).to_contain_text("too short")
    choose_password(page, PASSWORD + "!")
    page.locator(".account summary").first.click()
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("/sign-in")
    page.goto(link)
    expect(page.get_by_role("heading")).to_have_text("This link no longer works")

    page.goto("/agents")
    attempt(page, name, PASSWORD + "!")
    expect(page.get_by_role("heading", name="Agents", exact=True)).to_be_visible()

    page.goto("/change-password")
    page.get_by_label("Old password").fill(PASSWORD + "!")
    page.get_by_label("New password", exact=True).fill(PASSWORD)
    page.get_by_label("New password again").fill(PASSWORD)
    page.get_by_role("button", name="Change password").click()
    expect(page.locator(".toast")).to_contain_text("Your password is changed")


def test_language_follows_the_browser_until_chosen_and_the_theme_is_remembered(sign_in):
    page = sign_in("viewer", locale="zh-CN", color_scheme="light")
    page.goto("/skills")
    expect(page.get_by_role("heading", level=1)).to_have_text("技能")
    page.get_by_label("语言").click()
    page.get_by_role("button", name="English").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Skills")

    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.get_by_label("Theme").click()
    page.get_by_role("button", name="Dark").click()
    page.reload()
    assert background() != light


def test_a_viewer_can_look_but_not_change(sign_in, make_skill):
    name, page = make_skill(), sign_in("viewer")
    response = page.goto(f"/skills?q={name}")
    assert "default-src 'self'" in response.headers["content-security-policy"]
    expect(page.get_by_role("switch", name=name)).to_be_disabled()
    assert page.goto(f"/skills/{name}/edit").status == 403
    expect(page.get_by_role("main")).to_contain_text("editor role")
