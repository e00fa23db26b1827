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


def edit(panel, label, text):
    click(panel, f"Edit {label.lower()}")
    panel.get_by_label(label, exact=True).fill(text)
    click(panel, "Save")
    expect(panel.get_by_role("button", name="Save")).to_have_count(0)
