"""A running `plait view`, and clients for its page: a bare WebSocket, and headless Chromium."""

import base64
import contextlib
import io
import json
import os
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.program import BUILD

websocket = pytest.importorskip("websocket")

PATIENCE_S = int(os.environ.get("PLAIT_TEST_PATIENCE", "120"))
"""Only a failure waits this long."""
UNHURRIED = ("--fps", 0.001)
"""No frame is then late or below full quality, and only a command starts one."""
BACKDROP = np.array([0.055, 0.063, 0.078])
HEADER_BYTES = 56


def need(*programs, module=None):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    if module and not (BUILD / f"plait-{module}.so").exists():
        pytest.skip(f"the {module} viewer was not built")


def eventually(look):
    """The first true thing that `look` returns."""
    deadline = time.monotonic() + PATIENCE_S
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def decode(data, size=None):
    picture = Image.open(io.BytesIO(data)).convert("RGB")
    return np.asarray(picture.resize(size or picture.size)) / 255


def on_backdrop(rendered):
    return rendered[..., :3] + (1 - rendered[..., 3:4]) * BACKDROP


def alike(picture, wanted, decibels=38):
    return picture.shape == wanted.shape and np.mean((picture - wanted) ** 2) < 10 ** (-decibels / 10)


@contextlib.contextmanager
def viewing(*arguments, devices="cpu", **environment):
    """It must end well when it is interrupted."""
    command = [BUILD / "plait", "view", "--devices", devices, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={**os.environ, **environment}) as process:
        try:
            yield process
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()


@contextlib.contextmanager
def serving(*arguments, address="0", **options):
    """Yields the page's address."""
    need(module="web")
    with viewing(*arguments, "--web", address, **options) as process:
        yield process.stdout.readline().split()[1]


class Client:
    """Speaks as the page does."""

    def __init__(self, url, **options):
        self.socket = websocket.create_connection(
            url.replace("http", "ws", 1), timeout=PATIENCE_S, http_no_proxy=["*"], **options
        )
        self.state = self.times = self.picture = None
        self.note = ""
        self.sent = self.serial = 0

    def send(self, verb, *numbers, element=-1):
        self.sent += 1
        self.socket.send(json.dumps({"do": verb, "with": numbers, "element": element, "serial": self.sent}))

    def receive(self):
        data = self.socket.recv()
        if isinstance(data, str):
            message = json.loads(data)
        else:
            self.serial, width, height, *pose = struct.unpack_from("<3I7f", data)
            self.position, self.rotation = np.array(pose[:3]), np.array(pose[3:])
            # A client that has been slow to answer is sent pictures of half the size.
            message = {"picture": decode(data[HEADER_BYTES:], (width, height))}
        if "picture" in message or "hello" in message:
            self.socket.send('{"do": "shown"}')
        vars(self).update(message)

    def until(self, holds):
        deadline = time.monotonic() + PATIENCE_S
        while not holds():
            assert time.monotonic() < deadline, "it never happened"
            self.receive()

    def sees(self, wanted, decibels=38):
        self.until(lambda: self.picture is not None and alike(self.picture, wanted, decibels))


class Browser:
    """Driven through the DevTools protocol, whose input takes the same way as a user's."""

    def __init__(self, port):
        self.socket = websocket.create_connection(port, timeout=PATIENCE_S, suppress_origin=True, http_no_proxy=["*"])
        self.count = 0
        self.session = {}
        self.errors = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")

    def call(self, method, **parameters):
        self.count += 1
        self.socket.send(json.dumps({"id": self.count, "method": method, "params": parameters, **self.session}))
        while (reply := json.loads(self.socket.recv())).get("id") != self.count:
            if reply.get("method") == "Runtime.exceptionThrown":
                self.errors.append(reply["params"])
        assert "result" in reply, reply
        return reply["result"]

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def until(self, expression):
        return eventually(lambda: self.evaluate(expression))

    def open(self, url, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Page.navigate", url=url)
        # The first times set the timeline's height, which moves the controls above it.
        self.until("typeof showTimes === 'function' && shown && state.elements.length > 0 && recent.length > 0")
        # Until it has painted a new page, Chromium drops input.
        self.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def place(self, selector):
        """Left, top, width and height."""
        rect = self.evaluate(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")
        return [rect[key] for key in ("left", "top", "width", "height")]

    def drag(self, start, end, button="left"):
        for kind, (x, y) in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            buttons = 0 if kind == "mouseReleased" else {"left": 1, "right": 2}[button]
            self.call(
                "Input.dispatchMouseEvent",
                type=kind,
                x=float(x),
                y=float(y),
                button=button,
                buttons=buttons,
                clickCount=1,
            )

    def click(self, where):
        """A point, or a selector. Panels move as the state arrives, so a control is found and pressed in one step."""
        if not isinstance(where, str):
            self.drag(where, where)
            return
        self.until(f"""{{
            const control = document.querySelector({where!r});
            control.scrollIntoView({{block: "nearest"}});
            const {{left, top, width, height}} = control.getBoundingClientRect();
            const isReachable = control.contains(document.elementFromPoint(left + width / 2, top + height / 2));
            if (isReachable) {{
                document.activeElement.blur();
                control.focus();
                control.click();
            }}
            isReachable;
        }}""")

    def type_number(self, selector, number):
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=str(number))
        self.call("Input.dispatchKeyEvent", type="keyDown", key="Enter", windowsVirtualKeyCode=13, text="\r")

    def screenshot(self):
        return decode(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def browsing():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Chromium's sandbox refuses to run as root, as builds in containers do.
        command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"]
        command += ["--no-proxy-server", "--disable-background-networking", "--disable-component-update"]
        command += ["--no-first-run", "--remote-debugging-port=0", f"--user-data-dir={profile}", "about:blank"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as process:
            try:
                told = Path(profile, "DevToolsActivePort")
                eventually(lambda: process.poll() is not None or (told.exists() and "/browser/" in told.read_text()))
                if process.poll() is not None:
                    pytest.skip("chromium can't start here")
                yield Browser("ws://127.0.0.1:{}{}".format(*told.read_text().split()))
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
