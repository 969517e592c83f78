"""Opens a page in the browser, and reads what it shows and saves."""

from contextlib import contextmanager

from gxeflow.storage.result_tables import read_table

ROW_SELECTOR = ".table-container tbody tr"


@contextmanager
def open_page(browser, path):
    """Open `path` offline in a new profile. Any error, dialog or request fails the test."""
    errors = []
    with browser.new_context(
        offline=True,
        viewport={"width": 1100, "height": 800},
        permissions=["clipboard-read", "clipboard-write"],
    ) as context:
        page = context.new_page()
        for event in "pageerror", "dialog", "requestfailed":
            page.on(event, lambda error: errors.append(error))
        page.goto(path.as_uri())
        page.wait_for_selector(ROW_SELECTOR)
        yield page
    assert not errors


def read_column(page, heading):
    index = page.locator(".table-container thead th").all_text_contents().index(heading)
    return page.locator(f"{ROW_SELECTOR} > :nth-child({index + 1})").all_text_contents()


def download_file(page, button):
    page.wait_for_timeout(110)  # Chromium drops downloads beyond ten a second
    with page.expect_download() as download:
        button.click()
    return download.value.path()


def read_saved_rows(page):
    return read_table(download_file(page, page.locator("[name=save]")))
