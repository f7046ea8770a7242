"""`tower panel`, and a headless browser to look at it."""

import http.client
import json
import os
import shutil
import subprocess
import time

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from support.network import free_port
from support.waiting import wait_for


class Panel:
    def __init__(self, instance, *flags, address="127.0.0.1", port=None, **options):
        self.port, self.address = port or free_port(), address.strip("[]")
        self.process = subprocess.Popen(
            instance.command("panel", "--listen", f"{address}:{self.port}", *flags),
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, **options)
        self.url = self.process.stdout.readline().strip()
        assert self.url, "the panel did not start"
        self.key = self.url.partition("key=")[2]

    def request(self, target, method="GET", body=None, **headers):
        connection = http.client.HTTPConnection(self.address, self.port, timeout=30)
        try:
            connection.request(method, target, body, headers)
            reply = connection.getresponse()
            reply.body = reply.read()
            return reply
        finally:
            connection.close()

    def api(self, name, fields=None, **headers):
        method, body = ("GET", None) if fields is None else ("POST", json.dumps(fields))
        return self.request(f"/api/{name}", method, body, Authorization=f"Bearer {self.key}",
                            **headers)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait(30) == 0


def tunnel(tower, token, target):
    return tower.request("CONNECT", target, headers={"Proxy-Authorization": f"Bearer {token}"})


class Browser(webdriver.Chrome):
    hurried = 0

    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                     "disable-background-networking", "disable-component-update", "hide-scrollbars",
                     *(["no-sandbox"] if os.geteuid() == 0 else [])):
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        super().__init__(service=Service(shutil.which("chromedriver")), options=options)

    def emulate(self, width=1360, height=900, scheme="light", scale=1):
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": scale, "mobile": False})
        self.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def value(self, expression, *arguments):
        return self.execute_script(f"return {expression}", *arguments)

    def text(self, selector):
        return self.value("document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def wait(self, condition, what, hurry=True):
        """To hurry, it does as on a return to the tab, so the page need not wait for its turn."""
        def met():
            if hurry and time.monotonic() > self.hurried + 0.25:
                self.value("document.dispatchEvent(new Event('visibilitychange'))")
                self.hurried = time.monotonic()
            return condition()
        wait_for(met, what, 60)

    def wait_text(self, selector, text, **options):
        self.wait(lambda: text in self.text(selector), f"{text!r} in {selector}", **options)

    def visit(self, view):
        self.execute_script("location.hash = arguments[0]", f"#/{view}")

    def count(self, selector):
        return self.value("document.querySelectorAll(arguments[0]).length", selector)

    def click(self, selector):
        self.wait(lambda: self.find_element("css selector", selector).click() is None
                  if self.count(selector) else False, selector)

    def in_sight(self, selector):
        return self.execute_script(
            """const part = document.querySelector(arguments[0]);
               const box = part.getBoundingClientRect();
               return part.contains(document.elementFromPoint(box.x + 9, box.y + 9))""", selector)

    def press(self, label):
        """Presses Enter on the button whose accessible name starts so."""
        self.wait(lambda: self.execute_script(
            """const button = document.querySelector(`button[aria-label^="${arguments[0]}"]`);
               button?.focus();
               return document.activeElement === button""", label), f"the button {label!r}")
        self.keys(webdriver.Keys.ENTER)

    def keys(self, *keys):
        webdriver.ActionChains(self).send_keys(*keys).perform()
