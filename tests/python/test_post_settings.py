import numpy as np
import pytest

import plait

SIZE = (32, 32)


def test_brightness_multiplies_the_automatic_exposure():
    scene = plait.Scene()
    scene.set_background(0.5, 0.5, 0.5)
    scene.set_post("auto", brightness=2, tone_map="none")
    grey = plait.render(scene, SIZE, devices="cpu")[..., :3].mean()
    assert grey == pytest.approx(1.055 * 0.36 ** (1 / 2.4) - 0.055, abs=0.2 / 255)


@pytest.mark.parametrize("settings", [{"exposure": 0}, {"exposure": "automatic"}, {"brightness": 2}])
def test_a_slip_in_the_exposure_is_named(settings):
    with pytest.raises(ValueError, match="exposure"):
        plait.Scene().set_post(**settings)


def test_an_engine_can_be_made_to_onload():
    scene = plait.Scene()
    scene.add(renderer="particles")
    with plait.Engine(scene, "cpu/2", onload="layer") as engine:
        np.testing.assert_array_equal(engine.render(SIZE).read(), plait.render(scene, SIZE, devices="cpu"))
    with pytest.raises(plait.Error, match="onloading needs a CPU beside"):
        plait.Engine(scene, "cpu", onload="layer")
