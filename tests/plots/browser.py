"""Drives Chromium, which can reach no other host."""

import contextlib
import json
import shutil

import pytest


@contextlib.contextmanager
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    program = shutil.which("chromedriver") or pytest.skip("chromium-driver is not installed")
    options = webdriver.ChromeOptions()
    for argument in (
        *("--headless", "--disable-gpu", "--disable-dev-shm-usage"),
        "--no-sandbox",  # The sandbox cannot start as root, as in a container.
        *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
    ):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(
        service=webdriver.chrome.service.Service(program), options=options
    ) as own:
        yield Browser(own)


class Browser:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, width=1440, height=800, fragment="", scripts=True):
        """The window has exactly that size, even one narrower than Chromium's own can be."""
        self.driver.get("about:blank")
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})
        self.driver.get(path.as_uri() + fragment)

    def one(self, selector):
        return self.driver.find_element("css selector", selector)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def click(self, selector, text):
        next(element for element in self.all(selector) if element.text.startswith(text)).click()

    def type(self, selector, text):
        """Replaces what the field holds, by the keys Control-A and Backspace."""
        self.one(selector).send_keys("\ue009a\ue000\ue003" + text)

    def texts(self, selector):
        """Returns the text of each match that can be seen."""
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])]"
            ".filter(e => e.checkVisibility()).map(e => e.innerText)",
            selector,
        )

    def top(self, selector):
        return self.evaluate("arguments[0].getBoundingClientRect().top", self.one(selector))

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def complaints(self):
        """Returns what the console got, and any request but for a report, since the last call."""
        events = (json.loads(e["message"])["message"] for e in self.driver.get_log("performance"))
        sent = (e["params"] for e in events if e["method"] == "Network.requestWillBeSent")
        urls = [p["request"]["url"] for p in sent if p["request"]["url"] != p["documentURL"]]
        console = [entry["message"] for entry in self.driver.get_log("browser")]
        return console + [url for url in urls if not url.startswith("data:")]
