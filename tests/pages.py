"""A real browser, for the pages."""

import os
import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def chromium():
    from selenium import webdriver

    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and its driver")
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--disable-background-networking"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def overflows_a_phone(browser):
    phone = {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    browser.execute_script("document.querySelectorAll('details').forEach((e) => (e.open = true))")
    return browser.execute_script("return document.documentElement.scrollWidth > innerWidth")
