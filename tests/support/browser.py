"""Headless Chromium, from the system."""

import os
import shutil

from selenium.webdriver import Chrome, ChromeOptions, ChromeService

_QUIET = (
    "headless",
    "disable-gpu",
    "disable-background-networking",
    "disable-component-update",
    "disable-dev-shm-usage",
)


def chromium() -> Chrome:
    browser = shutil.which("chromium")
    driver = shutil.which("chromedriver")
    if not (browser and driver):  # or Selenium would download them
        raise FileNotFoundError("install chromium and chromium-driver")
    options = ChromeOptions()
    options.binary_location = browser
    for flag in (*_QUIET, *(["no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return Chrome(options, ChromeService(driver))
