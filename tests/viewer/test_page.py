"""The page in headless Chromium, driven by mouse, touch and keys, and checked by screenshot."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.program import render
from support.samples import blob, write_ply, write_scene
from support.viewing import UNHURRIED, alike, browsing, eventually, need, on_backdrop, serving

WIDTH, HEIGHT = 560, 560
"""Of the stage, in a window that has room for the header and the panel too."""
ABOVE_TRANSPORT = HEIGHT - 110
NAME = "<img src=x onerror=alert(1)>.ply"
RED = {"file": NAME, "position": [-1, 0, 0]}
BLUE = {"file": "blue.ply", "position": [1, 0, 0]}


@pytest.fixture(scope="module")
def chromium():
    need("chromium", module="web")
    with browsing() as opened:
        yield opened


@pytest.fixture
def browser(chromium):
    write_ply(NAME, [blob(color=(1, 0.2, 0.2), radius=0.3)])
    write_ply("blue.ply", [blob(color=(0.2, 0.2, 1), radius=0.3)])
    yield chromium
    chromium.call("Page.navigate", url="about:blank")
    assert not chromium.errors


def show(browser, url):
    browser.open(url, WIDTH + 320, HEIGHT + 48)
    browser.until(f"shown.width === {WIDTH} && shown.height === {HEIGHT}")


def sees(browser, *elements, **settings):
    wanted = on_backdrop(render(write_scene("wanted.json", *elements, **settings), size=f"{WIDTH}x{HEIGHT}"))
    eventually(lambda: alike(browser.screenshot()[48:, :WIDTH][:ABOVE_TRANSPORT], wanted[:ABOVE_TRANSPORT], 36))


def answered(browser):
    browser.evaluate("send('wake')")
    browser.until("state.serial === serial")


def from_camera(*position, look_at=(0, 0, 0)):
    return {"camera": {"position": position, "look_at": look_at, "fov_y": 90}}


def saved_elements(browser):
    browser.click("#save")
    eventually(Path("saved.json").exists)
    return json.loads(Path("saved.json").read_text())["elements"]


def test_mouse_touch_and_keys_move_the_camera(browser):
    with serving(write_scene("scene.json", RED, BLUE)) as url:
        show(browser, url)
        sees(browser, RED, BLUE)
        browser.drag((100, 300), (100 + HEIGHT * np.pi / 12, 300))
        sees(browser, RED, BLUE, **from_camera(-(2**0.5), 0, 2**0.5))
        browser.click("#home")
        browser.drag((100, 300), (100, 300 - HEIGHT / 8), "right")
        sees(browser, RED, BLUE, **from_camera(0, -0.5, 2, look_at=(0, -0.5, 0)))

        browser.call("Input.dispatchKeyEvent", type="keyDown", code="KeyH", key="h")
        for kind, spread in ("touchStart", 50), ("touchMove", 100), ("touchEnd", 0):
            points = [{"x": 280 + side * spread, "y": 300, "id": side + 1} for side in (-1, 1) if spread]
            browser.call("Input.dispatchTouchEvent", type=kind, touchPoints=points)
        browser.until("Math.abs(shown.position[2] - 1) < 0.02")
        browser.call("Input.dispatchKeyEvent", type="keyDown", code="KeyS", key="s")
        browser.until("shown.position[2] > 1.1")
        browser.call("Input.dispatchKeyEvent", type="keyUp", code="KeyS", key="s")


def test_the_list_hides_solos_and_places_and_names_stay_text(browser):
    with serving(write_scene("scene.json", RED, BLUE), "--save-as", "saved.json") as url:
        show(browser, url)
        assert browser.evaluate("document.querySelector('.name').textContent") == NAME
        assert browser.evaluate("document.images.length") == 0
        browser.click("li:nth-child(1) .show")
        sees(browser, BLUE)
        browser.click("li:nth-child(1) .solo")
        sees(browser, RED)
        answered(browser)
        browser.click("li:nth-child(1) .solo")
        answered(browser)

        browser.click("li:nth-child(2) .name")
        handle = np.add(browser.evaluate("handles()[1].at"), (0, 48))
        browser.drag(handle, handle - (0, HEIGHT / 8))
        answered(browser)
        for field, number in ("Turn Y", 90), ("Scale", 2):
            browser.type_number(f"[aria-label^='{field}']", number)
            answered(browser)
        browser.click("#crop")
        browser.until("state.elements[1].crop")
        browser.type_number("[aria-label='Crop to X']", 0.25)
        browser.click("li:nth-child(2) .name")
        sees(browser, {**BLUE, "position": [1, 0.5, 0], "scale": 2})
        hidden, moved = saved_elements(browser)
    assert hidden["visible"] is False
    assert moved["rotation"] == pytest.approx([0, 0.5**0.5, 0, 0.5**0.5], abs=1e-5)
    assert moved["crop"][1][0] == 0.25


def test_a_new_crop_keeps_the_walls_of_a_model(browser):
    Path("wall.obj").write_text("v -1 -1 -0.31\nv 1 -1 -0.31\nv 0 1 -0.31\nf 1 2 3")
    with serving(write_scene("scene.json", {"file": "wall.obj"})) as url:
        show(browser, url)
        assert browser.evaluate("document.querySelector('li .detail').textContent") == "1 triangles"
        browser.click("li .name")
        browser.click("#crop")
        low, high = browser.until("state.elements[0].crop")
    assert -0.35 < low[2] < -0.311 < -0.309 < high[2] < -0.27


def test_pausing_and_scrubbing(browser):
    write_ply("frame0.ply", [blob(color=(1, 1, 0))])
    write_ply("frame1.ply", [blob(color=(0, 1, 1))])
    with serving(write_scene("scene.json", {"file": "frame%d.ply", "fps": 0.2}), "--paused") as url:
        show(browser, url)
        sees(browser, {"file": "frame0.ply"})
        left, top, width, height = browser.place("#scrub")
        browser.click((left + 0.75 * width, top + height / 2))
        sees(browser, {"file": "frame1.ply"})
        browser.click("#play")
        browser.until("!state.paused && parseFloat($('clock').value) > 8")


def test_three_clicks_level_a_tilted_floor_and_two_size_it(browser):
    spots = [(-1, 0, 0.5), (1, 0, 0.5), (0, 0, -1)]
    write_ply("floor.ply", [blob(spot, opacity=0.99, radius=0.1) for spot in spots])
    tilted = {"file": "floor.ply", "up": "+y", "position": [0, 0.3, 0], "rotation": [0.25, 0, 0.15, 0.95]}
    scene = write_scene("scene.json", tilted, **from_camera(0, 1.5, 2.5))

    def click_spots(count):
        for index in range(count):
            browser.until(f"tool && $('ask').textContent.includes('{index + 1} of {count}')")
            at = browser.evaluate(f"project(toCamera(toWorld(state.elements[0], {list(spots[index])})))")
            browser.click((at[0], at[1] + 48))

    with serving(scene, "--save-as", "saved.json", *UNHURRIED) as url:
        show(browser, url)
        browser.click("li .name")
        browser.click("#level")
        click_spots(3)
        browser.until("state.edited && shown.serial === serial")
        browser.click("#size")
        click_spots(2)
        browser.until("!$('measure').hidden")
        browser.type_number("#length", 5)
        (floor,) = saved_elements(browser)
    x, _, z, _ = floor["rotation"]
    assert [x, z, floor["position"][1]] == pytest.approx([0, 0, 0], abs=0.02)
    assert floor["scale"] == pytest.approx(2.5, rel=0.02)
