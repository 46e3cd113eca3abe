"""A device's console in a real browser."""

import http.client
from contextlib import closing, contextmanager, suppress

from prometheus_client.parser import text_string_to_metric_families
from selenium.common import WebDriverException
from selenium.webdriver import Keys

from edgewarden.demo.broker import HOST, free_port
from tests.support.browser import chromium
from tests.support.processes import wait_for

COLOURS = """
const canvas = document.querySelectorAll("canvas")[arguments[0]];
if (!canvas?.width) return [];
const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data, seen = new Set();
for (let at = 0; at < pixels.length; at += 4)
  if (pixels[at + 3] === 255) seen.add(pixels[at] << 16 | pixels[at + 1] << 8 | pixels[at + 2]);
return [...seen];
"""


def add_console(rig, more=""):
    """Returns its address."""
    port = free_port()
    with rig.config.open("a") as config:
        config.write(f"[console]\nport = {port}\n{more}\n")
    return f"http://{HOST}:{port}"


def fetch(address, path, body=None, **headers):
    with closing(http.client.HTTPConnection(address.removeprefix("http://"), timeout=30)) as connection:
        connection.request(
            "POST" if body else "GET", path, body, {key.replace("_", "-"): each for key, each in headers.items()}
        )
        answer = connection.getresponse()
        return answer.status, answer.read()


def samples(address, **headers):
    families = text_string_to_metric_families(fetch(address, "/metrics", **headers)[1].decode())
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


class Page:
    """Reads and clicks the console as a person would, and waits for what is to show."""

    def __init__(self, browser, address):
        self.browser = browser
        self._address = address

    def open(self, query=""):
        def is_open():
            with suppress(WebDriverException):
                self.browser.get(f"{self._address}/{query}")
                has_arrived = self.browser.current_url.startswith(self._address)
                return has_arrived and self.run("return !!document.querySelector('main, form')")

        wait_for(is_open)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def texts(self, selector):
        """Of what can be seen."""
        script = (
            "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.innerText)"
        )
        return self.run(script, selector)

    def shows(self, selector, text):
        wait_for(lambda: any(text in each for each in self.texts(selector)))

    def click(self, text, within="body"):
        """The first such button that can be seen. `within` is a step of an XPath."""
        path = f"//{within}//button[.='{text}' and not(@disabled or @aria-disabled)]"
        self._use("xpath", path, lambda button: button.click())

    def press(self, selector):
        """With the keyboard."""
        self._use("css selector", selector, lambda control: control.send_keys(Keys.SPACE))

    def type(self, selector, text):
        self._use(
            "css selector",
            selector,
            lambda field: field.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, str(text)),
        )

    def _use(self, by, selector, action):
        def has_used():
            for control in self.browser.find_elements(by, selector):
                with suppress(WebDriverException):  # it is hidden, or has just gone
                    action(control)
                    return True
            return False

        wait_for(has_used)

    def paints(self, canvas, colour):
        wait_for(lambda: colour in self.run(COLOURS, canvas))

    def errors(self):
        logged = self.browser.get_log("browser")
        return [entry["message"] for entry in logged if entry["level"] == "SEVERE" and entry["source"] != "network"]


@contextmanager
def browsing(address):
    with chromium() as browser:
        browser.set_window_size(1024, 900)
        page = Page(browser, address)
        yield page
        assert page.errors() == []
