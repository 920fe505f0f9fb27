import gc
import io
import math
import shutil
import subprocess
import sys
import threading
import weakref
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import program
from support.avatars import write_ring
from support.samples import blob, centroid, random_blobs, splat_arrays, write_ply, write_scene
from support.viewing import eventually

import plait


@pytest.fixture
def scene():
    return plait.Scene.load(write_scene("scene.json", {"file": write_ply("blob.ply", [blob()])}))


def test_an_array_is_what_the_program_writes():
    write_scene("scene.json", {"file": write_ply("cloud.ply", random_blobs(200))})
    scene = plait.Scene.load("scene.json")
    image = plait.render(scene, size=(640, 480), devices="cpu/2")
    np.testing.assert_array_equal(image, program.render("scene.json", size="640x480", devices="cpu/2"))


def test_elements_move_and_hide(scene, device):
    [element] = scene.elements
    element.position = (0.5, 0.25, 0)
    element.scale = 0.25
    assert (element.kind, element.count, element.position) == ("splats", 1, (0.5, 0.25, 0))
    assert centroid(plait.render(scene, (128, 128), devices=device)) == pytest.approx((80, 56), abs=0.1)
    element.visible = False
    scene.set_background(1, 0, 0)
    assert (plait.render(scene, (8, 8), devices=device) == [1, 0, 0, 1, 0]).all()


def test_pictures_save_and_show(scene):
    picture = plait.render(scene, (96, 64), stereo=True, devices="cpu")
    program.run("render", "scene.json", "--size", "96x64", "--stereo", "--devices", "cpu", "-o", "out.png")
    np.testing.assert_array_equal(Image.open(io.BytesIO(picture._repr_png_())), Image.open("out.png"))
    picture[10:, ::2].save(Path("part é.npy"))
    np.testing.assert_array_equal(np.load("part é.npy"), picture[10:, ::2])
    assert picture[..., 3]._repr_png_() is None
    assert isinstance(picture.max(), np.float32)


def test_a_saved_scene_opens_from_another_folder(scene):
    scene.elements[0].position = (0.3, 0, 0)
    scene.set_camera((0, 0, 4))
    Path("other").mkdir()
    scene.save(Path("other/saved.json"))
    wanted = plait.render(scene, (32, 32))
    assert wanted[..., 3].any()
    np.testing.assert_array_equal(plait.render(plait.Scene.load("other/saved.json"), (32, 32)), wanted)


def test_a_saved_function_says_why_it_does_not_load(scene):
    scene.add(lambda view: None)
    scene.save("saved.json")
    with pytest.raises(plait.Error, match="part of the program that saved this scene"):
        plait.Scene.load("saved.json")


def test_a_frame_ends_with_the_next(scene):
    with plait.Engine(scene, "cpu") as engine:
        first, second = engine.render((8, 8)), engine.render((16, 8))
        second.save("second.npy")
        with pytest.raises(plait.Error, match="gone"):
            first.read()
    assert np.load("second.npy").shape == (8, 16, 5)
    with pytest.raises(plait.Error, match="gone"):
        second.read()
    with pytest.raises(plait.Error, match="closed"):
        engine.render()


def test_an_engine_keeps_its_scene():
    engine = plait.Engine(plait.Scene.load(write_ply("blob.ply", [blob()])), "cpu")
    gc.collect()
    assert engine.render((32, 32)).read()[16, 16, 3] > 0.5


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda scene: scene.add("absent.ply"), "absent.ply: can't open"),
        (lambda scene: scene.add("blob.ply", options={"srot": 1}), '"sort"'),
        (lambda scene: scene.add("blob.ply", up="z"), "up must be"),
        (lambda scene: scene.add("blob.ply", position=(1, 2)), "3 numbers"),
        (lambda scene: scene.add("blob.ply", scale=0), "can't be 0"),
        (lambda scene: scene.add(renderer="./ball.so"), "runs code"),
        (lambda scene: scene.set_camera((0, 0, 0)), "same as its position"),
        (lambda scene: plait.render(scene, (2**32 + 8, 8)), "impossible"),
        (lambda scene: plait.render(scene, (0, 8)), "impossible"),
        (lambda scene: plait.render(scene, devices="tpu"), "not a list of devices"),
    ],
)
def test_errors_leave_the_scene_usable(scene, action, cause):
    with pytest.raises(plait.Error, match=cause):
        action(scene)
    assert plait.render(scene, (32, 32))[16, 16, 3] > 0.5


def test_notes_are_logged(caplog):
    plait.Scene.load(write_ply("nan.ply", [blob(), blob((math.nan, 0, 0))]))
    assert "dropped 1 splat" in caplog.text


def test_devices():
    assert [each.name for each in plait.devices()] == program.device_names()


def test_other_threads_run_during_a_frame():
    scene = plait.Scene()
    drawing, answered = threading.Event(), threading.Event()

    def draw(view):
        drawing.set()
        return np.full((view.height, view.width, 3), answered.wait(120), np.float32)

    scene.add(draw)
    helper = threading.Thread(target=lambda: drawing.wait(120) and answered.set())
    helper.start()
    assert plait.render(scene, (4, 4), devices="cpu")[0, 0, 0] == 1
    helper.join()


def test_python_exits_with_an_engine_open():
    script = "import plait, numpy; s = plait.Scene(); s.add(lambda v: numpy.ones((8, 8, 3))); plait.render(s, (8, 8))"
    assert not subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, timeout=60).stderr


FORKING = """
import os, numpy, plait
scene = plait.Scene.load("scene.json")
wanted = plait.render(scene, (32, 32), devices="cpu/2")
if os.fork() == 0:
    os._exit(7 if numpy.array_equal(plait.render(scene, (32, 32), devices="cpu/2"), wanted) else 1)
status = os.waitstatus_to_exitcode(os.wait()[1])
print(status, numpy.array_equal(plait.render(scene, (32, 32), devices="cpu/2"), wanted))
"""


@pytest.mark.usefixtures("scene")
def test_a_scene_renders_on_both_sides_of_a_fork():
    assert subprocess.check_output([sys.executable, "-c", FORKING], text=True, timeout=120) == "7 True\n"


def test_a_plugin_is_loaded_again_when_it_changes():
    def blue():
        return plait.render(scene, (33, 33), devices="cpu/2", precision="full")[16, 16, 2]

    scene = plait.Scene(plugins=True)
    scene.add(renderer=program.compile_ball("ball.so"))
    assert (scene.reload_plugins(), blue()) == (0, 0.25)

    program.compile_ball("ball.so", "-DBALL_BLUE=0.5f")
    assert (blue(), scene.reload_plugins(), blue(), scene.reload_plugins()) == (0.25, 1, 0.5, 0)

    Path("ball.so").write_bytes(Path("ball.so").read_bytes()[:5000])
    with pytest.raises(plait.Error, match=r"ball\.so: .*cut off"):
        scene.reload_plugins()
    assert (scene.reload_plugins(), blue()) == (0, 0.5)

    shutil.copyfile(program.compile_ball("next.so", "-DBALL_BLUE=1.0f"), "ball.so")
    assert (scene.reload_plugins(), blue()) == (1, 1)


def test_adding_takes_the_scene_files_keys_and_numpys_numbers():
    for number, color in enumerate([(1, 0, 0), (0, 0, 1)]):
        write_ply(f"take{number}.ply", [blob(color=color)])
    scene = plait.Scene()
    element = scene.add("take%d.ply", fps=0.5, visible=False, options={"antialiased": np.True_})
    assert not plait.render(scene, (8, 8), devices="cpu").any()
    element.visible = True
    assert [plait.render(scene, (8, 8), devices="cpu", time=time)[4, 4, :3].argmax() for time in (1, 3)] == [0, 2]
    with pytest.raises(AttributeError):
        element.postion = (1, 2, 3)
    with pytest.raises(ValueError, match="two corners"):
        scene.add("take0.ply", crop=[0, 0, 0, 1, 1, 1])


def test_a_model_that_can_be_called_but_not_hashed():
    @dataclass
    class Model:
        grey: float

        def __call__(self, view):
            return np.full((view.height, view.width, 3), self.grey)

    scene = plait.Scene()
    scene.add(Model(0.2))
    assert plait.render(scene, (8, 8), devices="cpu")[4, 4, 0] == pytest.approx(0.2)


@pytest.mark.parametrize("layer", [None, "own"])
def test_elements_come_and_go_as_if_the_scene_had_been_built_so(layer, device):
    """One engine draws them all, so whatever it still knew of a file that has gone would show."""
    files = [write_ply(f"{seed}.ply", random_blobs(20, seed)) for seed in range(2)]
    for name, radius in ("thin.obj", 0.1), ("thick.obj", 0.3):
        write_ring(name, 0.7, radius)
    kinds = [{"source": file, "layer": layer} for file in (*files, "thin.obj", "thick.obj")]
    kinds += [{"source": file, "renderer": "raytrace"} for file in ("thin.obj", "thick.obj")]
    kinds += [{"renderer": "particles", "options": {"count": count}} for count in (50, 200)]
    random = np.random.default_rng(5)
    scene, present = plait.Scene(), {}
    scene.set_camera((0, 0, 3))
    for _ in range(80):
        if len(present) > random.integers(1, 4):
            gone = list(present)[random.integers(len(present))]
            gone.remove()
            del present[gone]
            with pytest.raises(plait.Error):
                gone.visible = True
        else:
            keys = {**kinds[random.integers(len(kinds))], "position": random.uniform(-1, 1, 3)}
            present[scene.add(**keys)] = keys
        fresh = plait.Scene()
        fresh.set_camera((0, 0, 3))
        for element in sorted(present, key=lambda one: one.index):
            fresh.add(**present[element])
        pictures = [plait.render(one, (48, 48), devices=device, time=1) for one in (scene, fresh)]
        assert np.abs(pictures[0] - pictures[1])[..., :4].max() <= 1.01 / 255
        assert sorted(element.index for element in present) == [element.index for element in scene.elements]
        assert all(element.index < 16 for element in present)


@pytest.mark.parametrize("ends_engine", [False, True])
def test_removed_functions_splats_and_decoders_are_let_go(device, ends_engine):
    def make(turn):
        arrays = splat_arrays([blob(color=(turn / 16, 0, 0), opacity=0.999, radius=2)])
        return [
            plait.Splats(*arrays),
            plait.Renderer(lambda view: np.full((view.height, view.width, 3), turn / 16, "f4"), bounds=box),
            plait.Decoder(lambda _: arrays, code_length=0, bounds=box),
        ][turn % 3]

    box, scene = [[-1] * 3, [1] * 3], plait.Scene()
    scene.set_camera((0, 0, 3))
    engine = plait.Engine(scene, device)
    for turn in range(15):
        source = make(turn)
        first, second, alive = scene.add(source), scene.add(source), weakref.ref(source)
        del source
        engine.render((9, 9))
        first.remove()
        assert engine.render((9, 9)).read()[4, 4, 0] == pytest.approx(turn / 16, abs=0.02)
        assert alive() is not None
        second.remove()
        if ends_engine:
            engine.close()
            engine = plait.Engine(scene, device)
        else:
            eventually(lambda engine=engine, alive=alive: engine.render((9, 9)) and alive() is None)
        assert alive() is None
    # Places are used again: two for splats, which merge, and two for each kind of the rest.
    assert scene.add(make(0)).index < 6


def test_no_handle_of_a_removed_element_reaches_its_successor():
    scene = plait.Scene()
    first = scene.add(renderer="particles")
    twin = scene.elements[0]
    assert {first} == {twin}
    first.remove()
    successor = scene.add(renderer="particles")
    assert (successor in scene.elements, first in scene.elements) == (True, False)
    assert successor.index == 0
    with pytest.raises(plait.Error, match="has been removed"):
        twin.position = (1, 2, 3)
    with pytest.raises(plait.Error):
        twin.remove()
    assert scene.elements[0].position == (0, 0, 0)


@pytest.mark.parametrize("removes", [True, False])
def test_a_model_is_read_again_when_a_file_that_it_names_has_changed(removes):
    Path("wall.obj").write_text("mtllib wall.mtl\nusemtl paint\nv -1 -1 0\nv 1 -1 0\nv 0 1 0\nf 1 2 3\n")
    scene = plait.Scene()
    # The size changes too, since a file's time may be coarse.
    for channel, color in enumerate(["1 0 0", "0 1.0 0", "0 0 1.00"]):
        Path("wall.mtl").write_text(f"newmtl paint\nKd {color}\n")
        wall = scene.add("wall.obj")
        assert plait.render(scene, (8, 8), devices="cpu")[4, 4, :3].argmax() == channel
        if removes:
            wall.remove()
        else:
            wall.visible = False


def test_a_newcomers_slips_are_named(scene):
    for draw in plait.render, plait.Engine, plait.view:
        with pytest.raises(TypeError, match=r"Scene\.load"):
            draw("blob.ply")
    with pytest.raises(plait.Error, match=r"\(width, height\), not 64"):
        plait.render(scene, 64)
    for key, value in {"scale": (1, 2), "rotation": np.eye(3), "position": 1, "quality": 2}.items():
        with pytest.raises(plait.Error, match=f"{key} must be"):
            scene.add("blob.ply", **{key: value})
    assert len(scene.elements) == 1


def test_saving_does_not_replace_the_capture():
    path = Path(write_ply("mine.ply", random_blobs(5)))
    before = path.read_bytes()
    with pytest.raises(plait.Error, match="another kind"):
        plait.Scene.load(path).save(path)
    assert path.read_bytes() == before


def test_a_background_in_bytes_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        plait.Scene().set_background(128, 64, 32)
