import shutil
from contextlib import ExitStack

import pytest
from selenium import webdriver

from support import require
from support.browser import Page

CHROMIUM_FLAGS = [
    "--headless",
    "--no-sandbox",  # which cannot start under root, as in a container
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-smooth-scrolling",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "general.smoothScroll": False,
    "dom.w3c_touch_events.enabled": 1,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "browser.download.viewableInternally.enabledTypes": "",
}


def installed(*names):
    program = next(filter(None, map(shutil.which, names)), None)
    require(program, names[0])
    return program


def start_chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = installed("chromium")
    options.enable_bidi = True
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    preferences = {
        "download.default_directory": str(downloads),
        "profile.default_content_setting_values.automatic_downloads": 1,
    }
    options.add_experimental_option("prefs", preferences)
    return webdriver.Chrome(options, webdriver.ChromeService(installed("chromedriver")))


def start_firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = installed("firefox-esr", "firefox")
    options.enable_bidi = True
    options.add_argument("-headless")
    for name, value in (FIREFOX_PREFERENCES | {"browser.download.dir": str(downloads)}).items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(installed("geckodriver")))


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """A page in each browser, which starts on first use."""
    started = {}

    def page_in(browser):
        if browser not in started:
            folder = tmp_path_factory.mktemp(browser)
            start = {"chromium": start_chromium, "firefox": start_firefox}[browser]
            started[browser] = Page(stack.enter_context(start(folder)), folder)
        return started[browser]

    with ExitStack() as stack:
        yield page_in


@pytest.fixture
def browser():
    """A module overrides this to run in Firefox too."""
    return "chromium"


@pytest.fixture
def visit(pages, browser):
    """Opens a text as a file. The test fails if the page logs an error or loads anything."""
    page = pages(browser)
    page.errors.clear()
    yield page.open
    page.check_nothing_loaded()
    assert page.errors == []
