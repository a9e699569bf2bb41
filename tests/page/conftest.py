import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.page.reader import Reader

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


# Playwright holds the thread's event loop, which other tests need, so it lasts only for one module.
@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("BNET_BROWSER") or next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.skip("the tests of the page need Chromium; install it, or name it in BNET_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


def new_reader(browser, folder, **options):
    defaults = {"viewport": {"width": 1280, "height": 800}, "reduced_motion": "reduce"}
    return Reader(browser.new_page(**defaults | options), folder)


@pytest.fixture(scope="module")
def shared_reader(browser, tmp_path_factory):
    """A new window takes longer than most tests do, and a new page in the same one starts just as clean."""
    return new_reader(browser, tmp_path_factory.mktemp("pages"))


@pytest.fixture
def reader(shared_reader):
    """The test fails if its page has an error, or asks for more than its own file."""
    shared_reader.faults.clear()
    yield shared_reader
    assert shared_reader.faults == []


@pytest.fixture
def make_reader(browser, tmp_path):
    """Return a function that opens a window of its own, with some options of Playwright's."""
    readers = []

    def make(**options):
        readers.append(new_reader(browser, tmp_path, **options))
        return readers[-1]

    yield make
    for each in readers:
        each.window.close()
    assert [fault for each in readers for fault in each.faults] == []
