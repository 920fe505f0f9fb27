import numpy as np
import pytest
from support.avatars import BEND, Glb

import plait


def dancers(**options):
    options = {"count": 0, "wearables": ["hat"], "throttle": False, **options}
    scene = plait.Scene()
    scene.set_camera((0, 1, 4), (0, 1, 0))
    return scene, plait.Crowd(scene.add(renderer="crowd", options=options))


def picture(scene):
    return np.asarray(plait.render(scene, size=(96, 96))).astype(float)


def test_avatars_are_added_dressed_moved_and_removed():
    scene, crowd = dancers(outfits=1)
    assert crowd.clips == ["idle", "walk", "dance", "wave"]
    assert {"body", "shirt", "hat"} <= set(crowd.names)
    assert not picture(scene).any()
    ids = crowd.add([(-1, 0, 0), (0, 0, 0), (1, 0, 0)], clips=["walk", 0, "walk"], speeds=2, headings=None)
    crowd.set(ids, emotes=["wave", None, -1])
    assert len(crowd.add([])) == 0
    first = picture(scene)
    red = crowd.add_outfit(wear=["hat"], hide="hair", tints={"shirt": (1, 0, 0)})
    crowd.set(ids[1], outfits=red, clips="dance", phases=0.4, headings=1.0, positions=(0.5, 0, 0), fade=0)
    crowd.remove(ids[::2])
    assert len(crowd) == 1

    made, other = dancers(outfits=[{"wear": ["hat"], "hide": ["hair"], "tints": {"shirt": [1, 0, 0]}}])
    other.add((0.5, 0, 0), clips=2, phases=0.4, speeds=2, headings=1.0)
    assert np.array_equal(picture(scene), picture(made))
    assert not np.array_equal(picture(scene), first)


def test_a_files_clip_goes_before_the_bodys_of_that_name():
    nod = Glb()
    nod.write("dance.glb", nodes=[{"name": "Head"}], animations=[nod.clip("nod", 0, "rotation", BEND)])

    def playing(clip):
        scene, crowd = dancers(clips=["dance.glb"])
        assert crowd.clips == ["idle", "walk", "dance", "wave", "dance"]
        crowd.add((0, 0, 0), clips=clip, phases=0.4)
        return picture(scene)

    assert np.array_equal(playing("dance"), playing(4))
    assert not np.array_equal(playing("dance"), playing(2))


def test_a_hidden_crowds_clock_goes_on():
    def later(visible, emote):
        scene, crowd = dancers()
        ids = crowd.add((0, 0, 0))
        crowd.element.visible = visible
        plait.render(scene, (8, 8), time=50)
        crowd.element.visible = True
        crowd.set(ids, emotes=emote)
        return plait.render(scene, (96, 96), time=50.6)

    waving = later(True, "wave")
    assert not np.array_equal(later(True, None), waving)
    np.testing.assert_array_equal(later(False, "wave"), waving)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"clips": "jog"}, "no clip 'jog'"),
        ({"outfits": 99}, "no outfit 99"),
        ({"outfits": 2**32}, "whole numbers"),
        ({"positions": [(0, 0, 0)] * 3}, "shape"),
        ({"speeds": [1, float("nan")]}, "speed 1"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    _, crowd = dancers()
    with pytest.raises(ValueError, match=message):
        crowd.set(crowd.add(np.zeros((2, 3))), **change)


def test_only_a_crowd_is_one():
    with pytest.raises(ValueError, match="not a crowd"):
        plait.Crowd(plait.Scene.demo().elements[0])
    with pytest.raises(TypeError, match="takes the element"):
        plait.Crowd(plait.Scene())
