"""Debian's Chromium, driven without a download and without a word to any other host."""

import json
import os
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

CHROMIUM, DRIVER = Path("/usr/bin/chromium"), Path("/usr/bin/chromedriver")
_FLAGS = (
    "--headless=new",
    "--no-sandbox",  # Containers lack the namespaces that it needs; it opens only our own pages.
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--hide-scrollbars",
)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url, width=1280):
        self.errors(), self.requests()
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.get(url)

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def text(self, selector="body"):
        return self.driver.find_element("css selector", selector).text

    def errors(self):
        """Whatever reached the console since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """The URLs asked for since the last call, blocked ones included."""
        events = (json.loads(e["message"])["message"] for e in self.driver.get_log("performance"))
        sent = (e["params"] for e in events if e["method"] == "Network.requestWillBeSent")
        urls = (params["request"]["url"] for params in sent)
        return [url for url in urls if not url.startswith(("data:", "chrome:"))]

    def overflow(self):
        """Pixels by which the page is wider than the window."""
        return self.evaluate("document.documentElement.scrollWidth - window.innerWidth")


@contextmanager
def chromium():
    if not (CHROMIUM.exists() and DRIVER.exists()):
        reason = "needs Chromium: install Debian's chromium and chromium-driver"
        if os.environ.get("PRIVDRIFT_TEST_STRICT"):
            pytest.fail(reason)
        pytest.skip(reason)
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = str(CHROMIUM)
    for flag in _FLAGS:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with mock.patch.dict(os.environ, SE_OFFLINE="true", SE_AVOID_STATS="true"):
        driver = webdriver.Chrome(options, webdriver.ChromeService(str(DRIVER)))
    with driver:
        yield Browser(driver)
