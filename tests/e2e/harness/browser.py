"""Headless Chromium with a fresh profile, which talks to nothing but the page that it is given."""
import importlib.util
import os
import shutil
import tempfile

from .waiting import wait_for

FLAGS = ["--headless=new", "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--disable-quic", "--no-first-run", "--no-proxy-server", "--disable-gpu", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


def obstacle():
    missing = [name for name in ("chromium", "chromedriver") if not shutil.which(name)]
    missing += [] if importlib.util.find_spec("selenium") else ["Python's selenium"]
    return missing and f"needs {' and '.join(missing)}"


class Browser:
    def __init__(self):
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in [*FLAGS, f"--user-data-dir={self.profile.name}"] + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
        self.script = self.driver.execute_script

    def emulate(self, width=1280, height=800, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                    {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def open(self, url, place=""):
        """Loads the page only if another is showing."""
        self.driver.get(f"{url}/#/{place}")

    def texts(self, selector):
        return self.script("return Array.from(document.querySelectorAll(arguments[0]), "
                           "e => e.innerText.replace(/\\s+/g, ' ').trim())", selector)

    def wait_text(self, text, selector="main"):
        wait_for(lambda: any(text in shown for shown in self.texts(selector)), f"{text!r} in {selector}")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def press(self, *keys):
        """Types into whatever has the focus. A word in capitals names a key."""
        from selenium.webdriver import ActionChains, Keys
        ActionChains(self.driver).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def complaints(self):
        """The console's errors and warnings since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] in ("SEVERE", "WARNING")]

    def close(self):
        self.driver.quit()
        self.profile.cleanup()
