"""Times the browser viewer at 1920 x 1080, from input to picture.

web_latency.py SCENE DEVICES browser      a mouse move in headless Chromium, to the picture on its canvas
web_latency.py SCENE DEVICES MBIT_PER_S   a steady drag from a bare client that reads at that rate; 0 is no limit
"""

import json
import struct
import sys
import threading
import time
from pathlib import Path
from statistics import median, quantiles

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.viewing import Client, browsing, serving

SIZE = "1920x1080"
MOVES = 40
DRAG_SECONDS = 3.0
WATCH = """
window.samples = [];
let movedAt = null, shownAt = null;
addEventListener("pointerrawupdate", event => movedAt = event.timeStamp);
addEventListener("picture", () => shownAt ??= movedAt && shown.serial === serial ? performance.now() : null);
socket.addEventListener("message", ({data}) => {
  const spans = shownAt && typeof data === "string" && JSON.parse(data).times?.spans;
  if (!spans) return;
  samples.push([shownAt - movedAt, Math.max(...spans.map(span => span[3])) - Math.min(...spans.map(span => span[2]))]);
  movedAt = shownAt = null;
});
"""


def summary(times_ms: list[float]) -> str:
    return f"median {median(times_ms):.1f} ms, 90th percentile {quantiles(times_ms, n=10)[-1]:.1f} ms"


def time_browser(scene: str, devices: str) -> None:
    # At this rate each frame is waited for in full, and only input starts one.
    with serving(scene, "--size", SIZE, "--fps", 0.01, devices=devices) as url, browsing() as browser:
        browser.open(url, 1920 + 320, 1080 + 48)
        browser.evaluate(WATCH)
        browser.call("Input.dispatchMouseEvent", type="mousePressed", x=500, y=500, button="left", clickCount=1)
        for number in range(1, MOVES + 1):
            browser.call("Input.dispatchMouseEvent", type="mouseMoved", x=500 + 2 * number, y=500, button="left")
            browser.evaluate(f"new Promise(done => setInterval(() => samples.length >= {number} && done(), 200))")
        samples = browser.evaluate("samples")
    print("rendering:", summary([rendering for _, rendering in samples]))
    print("all the rest:", summary([whole - rendering for whole, rendering in samples]))


def time_drag(scene: str, devices: str, mbit_per_s: float) -> None:
    with serving(scene, "--size", SIZE, devices=devices) as url:
        client = Client(url)
        client.until(lambda: client.times and client.times["frames"] > 2)
        sent_at: dict[int, float] = {}
        end = time.monotonic() + DRAG_SECONDS

        def drag() -> None:
            while time.monotonic() < end + 0.2:
                sent_at[client.sent + 1] = time.monotonic()
                client.send("orbit", 0.002, 0)
                time.sleep(1 / 60)

        dragging = threading.Thread(target=drag)
        dragging.start()
        delays_ms, sizes = [], []
        while time.monotonic() < end:
            data = client.socket.recv()
            time.sleep(8e-6 * len(data) / mbit_per_s if mbit_per_s else 0)
            if isinstance(data, bytes):
                client.socket.send(json.dumps({"do": "shown"}))
                serial = struct.unpack_from("<I", data)[0]
                if serial and time.monotonic() > end - DRAG_SECONDS + 1:
                    delays_ms.append(1e3 * (time.monotonic() - sent_at[serial]))
                    sizes.append(len(data))
        dragging.join()
    print(
        f"{len(sizes) / (DRAG_SECONDS - 1):.0f} pictures a second of {median(sizes) / 1e3:.0f} kB;", summary(delays_ms)
    )


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    if sys.argv[3] == "browser":
        time_browser(*sys.argv[1:3])
    else:
        time_drag(sys.argv[1], sys.argv[2], float(sys.argv[3]))
