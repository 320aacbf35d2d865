"""Drives a headless Chromium through its DevTools pipe. It opens local files only, and listens on no port."""

import base64
import json
import os
import select
import subprocess
from pathlib import Path

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
    # Its sandbox does not start for root, as in a container.
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
PATIENCE = 120


class Chromium:
    def __init__(self, profile):
        # It reads from descriptor 3, and writes to 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh", *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
        )
        self.unread, self.sent, self.events, self.session = b"", 0, [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network", "Performance"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **params):
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.sent:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, width=1220, height=800, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.call("Page.navigate", url=Path(path).resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self.receive())

    def value(self, expression):
        """Once the next frame has been painted."""
        later = f"new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(() => {expression})"
        answer = self.call("Runtime.evaluate", expression=later, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self, selector):
        return self.value(f"document.querySelector({json.dumps(selector)}).textContent")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map((node) => node.textContent)")

    def box(self, selector):
        """Scrolls to the element, and gives its place in the window."""
        node = f"document.querySelector({json.dumps(selector)})"
        return self.value(f"({node}.scrollIntoView({{block: 'center'}}), {node}.getBoundingClientRect().toJSON())")

    def mouse(self, kind, x, y, **details):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **details)

    def click(self, selector):
        box = self.box(selector)
        for kind in ("Pressed", "Released"):
            self.mouse(kind, box["x"] + 5, box["y"] + 5, button="left", clickCount=1)

    def complaints(self):
        """Uncaught exceptions, breaches of the page's policy, and requests for anything but the page."""
        requests = [each["request"]["url"] for each in self.seen("Network.requestWillBeSent")]
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded") + requests[1:]

    def screenshot(self, path, height=None):
        width, whole = self.value("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height or whole, "scale": 1}
        shot = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        Path(path).write_bytes(base64.b64decode(shot["data"]))
