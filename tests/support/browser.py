"""Drive Chromium and Firefox through WebDriver BiDi.

Firefox implements the protocol itself, and `chromedriver` implements it for Chromium. Playwright
cannot drive Firefox ESR, and Selenium needs geckodriver, which Debian does not package.
"""

import base64
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

import psutil
from testutils import wait_until, write_file
from websockets.sync.client import connect

BROWSER_EXECUTABLES = {
    "chromium": shutil.which("chromedriver"),
    "firefox": shutil.which("firefox-esr") or shutil.which("firefox"),
}

_TIMEOUT = 120
_KEY_CODES = {
    "Backspace": "\ue003",
    "Tab": "\ue004",
    "Enter": "\ue006",
    "End": "\ue010",
    "Home": "\ue011",
    "Left": "\ue012",
    "Up": "\ue013",
    "Right": "\ue014",
    "Down": "\ue015",
}
_LOG_VIOLATIONS_SCRIPT = """() => addEventListener("securitypolicyviolation", event =>
    console.error(`CSP violation: ${event.effectiveDirective}`))"""
# Neither browser resolves a host name or uses a proxy, so background services reach nothing.
_CHROMIUM_ARGUMENTS = (
    *("--headless", "--no-sandbox", "--disable-gpu", "--hide-scrollbars"),
    *("--disable-background-networking", "--disable-component-update", "--disable-extensions"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
)
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "general.smoothScroll": False,
    "ui.prefersReducedMotion": 1,
}


class BrowserTab:
    """One tab. `events` accumulates the URLs that it requests and the messages that it logs."""

    def __init__(self, connection, capabilities):
        self._connection, self._command_ids = connection, count(1)
        self.events = []
        self.send_command("session.new", capabilities={"alwaysMatch": capabilities})
        # In Firefox's initial tab the address bar has the focus, so Enter activates nothing.
        self._context = self.send_command("browsingContext.create", type="tab")["context"]
        events = ["log.entryAdded", "network.beforeRequestSent"]
        self.send_command("session.subscribe", events=events, contexts=[self._context])
        self.send_command("script.addPreloadScript", functionDeclaration=_LOG_VIOLATIONS_SCRIPT)

    def send_command(self, method, **params):
        command_id = next(self._command_ids)
        self._connection.send(json.dumps({"id": command_id, "method": method, "params": params}))
        while (message := json.loads(self._connection.recv(_TIMEOUT))).get("id") != command_id:
            event = message["params"]
            self.events.append(event["request"]["url"] if "request" in event else event["text"])
        assert message["type"] == "success", f"{method} failed: {message}"
        return message["result"]

    def _send_tab_command(self, method, **params):
        return self.send_command(method, context=self._context, **params)

    def open_url(self, url):
        self._send_tab_command("browsingContext.navigate", url=url, wait="complete")

    def reload_page(self):
        self._send_tab_command("browsingContext.reload", wait="complete")

    def go_back(self):
        """Go back one history entry. The command can return before the navigation ends."""
        previous_url = self.get_url()
        self._send_tab_command("browsingContext.traverseHistory", delta=-1)
        wait_until(lambda: self.get_url() != previous_url)
        wait_until(lambda: self.evaluate("document.readyState") == "complete")
        self.wait_for_frame()

    def get_url(self):
        tree = self.send_command("browsingContext.getTree", root=self._context)
        return tree["contexts"][0]["url"]

    def set_viewport(self, width, height=400):
        viewport = {"width": width, "height": height}
        self._send_tab_command("browsingContext.setViewport", viewport=viewport)
        self.wait_for_frame()

    def wait_for_frame(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def capture_screenshot(self, origin="document"):
        result = self._send_tab_command("browsingContext.captureScreenshot", origin=origin)
        return base64.b64decode(result["data"])

    def evaluate(self, expression):
        """Return the awaited value of the JavaScript `expression`, converted through JSON."""
        result = self.send_command(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await ({expression}) ?? null))()",
            target={"context": self._context},
            awaitPromise=True,
        )
        assert result["type"] == "success", result["exceptionDetails"]["text"]
        return json.loads(result["result"]["value"])

    def map_elements(self, selector, expression):
        """Evaluate `expression` for each `element` that matches `selector`."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{elements}.map(element => ({expression}))")

    def list_texts(self, selector):
        return self.map_elements(selector, "element.textContent")

    def list_boxes(self, selector):
        return self.map_elements(selector, "element.getBoundingClientRect()")

    def click_element(self, selector, pointer_type="mouse"):
        """Press the centre of the first match of `selector`. `pointer_type` may be `touch`."""
        element = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{element}.scrollIntoView({{block: 'center'}})")
        self.wait_for_frame()
        box = self.evaluate(f"{element}.getClientRects()[0]")
        x, y = round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)
        # A tap's click event can follow the response to the command.
        self.evaluate(
            "void (window.nextClick = new Promise(done =>"
            " addEventListener('click', () => setTimeout(done), {once: true, capture: true})))"
        )
        actions = [
            {"type": "pointerMove", "x": x, "y": y},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]
        source = {"type": "pointer", "id": pointer_type, "actions": actions}
        source["parameters"] = {"pointerType": pointer_type}
        self._send_tab_command("input.performActions", actions=[source])
        self.evaluate("nextClick")

    def focus_element(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")

    def press_keys(self, *keys):
        """Press each of `keys`: a character, or a name such as `Enter`."""
        actions = [
            {"type": action, "value": _KEY_CODES.get(key, key)}
            for key in keys
            for action in ("keyDown", "keyUp")
        ]
        source = {"type": "key", "id": "keyboard", "actions": actions}
        self._send_tab_command("input.performActions", actions=[source])

    def fill_input(self, selector, text):
        self.focus_element(selector)
        self.evaluate("document.activeElement.select()")
        self.press_keys("Backspace", *text)


@contextmanager
def launch_browser(name, directory):
    """Yield a tab of headless browser `name`, with its profile and log under `directory`."""
    profile, capabilities = directory / "profile", {}
    if name == "firefox":
        settings = _FIREFOX_PREFERENCES.items()
        lines = (f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in settings)
        write_file(profile / "user.js", "".join(lines))
        arguments = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    else:
        arguments = ["--port=0"]
        options = {"args": [*_CHROMIUM_ARGUMENTS, f"--user-data-dir={profile}"]}
        if headless_shell := shutil.which("chromium-headless-shell"):  # It uses less CPU.
            options["binary"] = headless_shell
        capabilities = {"goog:chromeOptions": options}
    environment = {key: os.environ[key] for key in ("PATH", "TZ") if key in os.environ}
    log_path = write_file(directory / "browser.log", "")
    with log_path.open("w") as log:
        process = psutil.Popen(
            [BROWSER_EXECUTABLES[name], *arguments],
            env=environment | {"HOME": str(directory), "LANG": "C.UTF-8"},
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    try:
        pattern = r"(?:BiDi listening on ws://127.0.0.1:|successfully on port )(\d+)\D"
        port = wait_until(lambda: re.search(pattern, log_path.read_text()), _TIMEOUT)[1]
        url = f"ws://127.0.0.1:{port}/session"
        with connect(url, proxy=None, max_size=None, ping_interval=None) as connection:
            yield BrowserTab(connection, capabilities)
    finally:
        for child in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        process.wait()
