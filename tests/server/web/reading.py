"""Finding things on the page as a person would."""

from playwright.sync_api import expect


def tile(page, key):
    return page.locator(f'.tile[data-key="{key}"]')


def cell(page, name):
    return page.get_by_role("region", name=name, exact=True)


def expect_keys(place, *keys):
    expect(place.locator(".tile .key")).to_have_text(list(keys))


def click(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def answer(page, confirm, **fields):
    """Fill in the question that is open, by its fields' names."""
    question = page.locator("dialog.ask").last
    for name, value in fields.items():
        control = question.locator(f'[name="{name}"]')
        control.select_option(value) if control.evaluate(
            "node => node.type"
        ) == "select-one" else control.fill(value)
    asked = question.get_attribute("aria-label")
    click(question, confirm)
    expect(page.get_by_role("dialog", name=asked, exact=True)).to_have_count(0)
    page.mouse.move(0, 0)  # or a quick click on the same spot would count as a double one


def edit(panel, label, text):
    click(panel, f"Edit {label.lower()}")
    panel.get_by_label(label, exact=True).fill(text)
    click(panel, "Save")
    expect(panel.get_by_role("button", name="Save")).to_have_count(0)


def open_menu(page):
    """On a phone, the sidebar is behind it."""
    if page.get_by_role("button", name="Menu").is_visible():
        click(page, "Menu")


def go_to(page, name):
    open_menu(page)
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", name=name, level=1)).to_be_visible()


def question(page):
    return page.locator("dialog.ask").last


def notice(page):
    return page.locator(".toast")


def fill(page, confirm, **fields):
    for name, value in fields.items():
        page.locator(f'[name="{name}"]').fill(value)
    click(page, confirm)


def shown_once(page, label):
    text = page.get_by_role("textbox", name=label).input_value()
    answer(page, "Done")
    return text


def sign_in(page, team, name, query=""):
    """Without the wait for a password's hash."""
    headers = team.browser(name).headers
    cookie, _, token = headers["Cookie"].partition("=")
    page.context.add_cookies([{"name": cookie, "value": token, "url": team.url}])
    page.add_init_script(
        f"if (!localStorage.entered) localStorage.entered = localStorage.csrf = '{headers['X-CSRF-Token']}'"
    )
    page.goto(f"{team.url}/?{query}")
    page.wait_for_selector("main")
    return page


class HeldCalls:
    """Keeps the page's calls of one operation from the server, until the test lets each go on or fail."""

    def __init__(self, page, operation):
        self._page, self._held = page, []
        name = f'"name":"{operation}"'
        page.route(
            "**/api/call",
            lambda route: self._held.append(route) if name in route.request.post_data else route.fallback(),
        )

    def next(self):
        while not self._held:
            self._page.evaluate("new Promise(requestAnimationFrame)")
        return self._held.pop(0)


def lose_the_answer(page, operation):
    """The next such call reaches the server, and its answer never comes."""

    def lose(route):
        if lost or f'"name":"{operation}"' not in route.request.post_data:
            route.fallback()
            return
        lost.append(route.fetch())
        route.abort()

    lost = []
    page.route("**/api/call", lose)


def item(page, name):
    return page.get_by_role("article", name=name, exact=True)
