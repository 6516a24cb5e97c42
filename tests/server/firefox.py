"""Debian's Firefox, over WebDriver BiDi. Playwright sends a command that it does not know."""

import json
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.server.browsers import program
from tests.server.harness import eventually


@contextmanager
def firefox(profile):
    profile.mkdir()
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);')  # no calls home
    command = [program("firefox-esr"), "--headless", "--remote-debugging-port=0", "--profile"]
    announcement = profile / "WebDriverBiDiServer.json"
    with subprocess.Popen([*command, profile]) as process:
        try:
            address = json.loads(
                eventually(lambda: announcement.exists() and announcement.read_text())
            )
            url = f"ws://127.0.0.1:{address['ws_port']}/session"
            with connect(url, proxy=None, open_timeout=120, ping_interval=None) as socket:
                yield Tab(socket)
        finally:
            process.kill()


class Tab:
    def __init__(self, socket):
        self._socket, self.errors = socket, []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.getTree")["contexts"][0]["context"]

    def go(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        target = {"context": self._context}
        done = self._send(
            "script.evaluate", expression=expression, target=target, awaitPromise=True
        )
        assert done["type"] == "success", done
        return done["result"]

    def find(self, selector, text=""):
        """Wait for an element that has this text."""
        all_of = f"[...document.querySelectorAll({json.dumps(selector)})]"
        first = f"{all_of}.find((each) => each.textContent.includes({json.dumps(text)}))"
        return {"sharedId": eventually(lambda: self.evaluate(first).get("sharedId"))}

    def click(self, selector, text=""):
        self.drag(selector, (0, 0), (0, 0), text)

    def drag(self, selector, start, end, text=""):
        """With the mouse, between two offsets from an element's middle."""
        origin = {"type": "element", "element": self.find(selector, text)}
        first, last = (
            {"type": "pointerMove", "x": x, "y": y, "origin": origin} for x, y in (start, end)
        )
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        mouse = {"type": "pointer", "id": "mouse", "actions": [first, down, last, up]}
        self._send("input.performActions", context=self._context, actions=[mouse])

    def pick(self, selector, path):
        element = self.find(selector)
        self._send("input.setFiles", context=self._context, element=element, files=[str(path)])

    def _send(self, method, **parameters):
        self._socket.send(json.dumps({"id": 0, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(120)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]
