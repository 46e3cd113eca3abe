"""A device's console in a real browser."""

from contextlib import contextmanager, suppress

from selenium.common import WebDriverException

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

    def click(self, text):
        def has_clicked():  # the list is drawn anew with each event
            with suppress(WebDriverException):
                self.browser.find_element("xpath", f"//button[.='{text}' and not(@disabled)]").click()
                return True

        wait_for(has_clicked)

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
