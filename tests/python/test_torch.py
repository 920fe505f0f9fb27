"""These run where PyTorch is installed."""

import os
from dataclasses import replace

import numpy as np
import pytest
from support.samples import psnr, random_blobs, splat_arrays, write_ply

import plait

torch = pytest.importorskip("torch")

from voxel_boxes import helix  # noqa: E402

needs_gpu = pytest.mark.skipif(len(plait.devices()) < 2 or not torch.cuda.is_available(), reason="no GPU")


def render(source, devices, size=(96, 64), **options):
    scene = plait.Scene()
    scene.set_camera((0.5, 1, 2.5), fov_y=40)
    scene.add(source)
    return plait.render(scene, size, stereo=True, devices=devices, **options)


def random_splats(count, terms=16):
    means, quats, scales, opacities, first = (torch.tensor(part).float() for part in splat_arrays(random_blobs(count)))
    random = torch.Generator().manual_seed(1)
    rest = 0.2 * torch.randn(count, terms - 1, 3, generator=random)
    scales = scales * (0.3 + torch.rand(count, 3, generator=random))
    return [means, torch.randn(quats.shape, generator=random), scales, opacities, torch.cat([first, rest], 1)]


@pytest.mark.parametrize("capture", ["generated", "real"])
def test_the_voxel_example_beside_splats(device, capture, request):
    real = capture == "real"
    path = request.getfixturevalue("data") / "splats/plant.splat" if real else write_ply("a.ply", random_blobs(150))
    scene = plait.Scene.load(path)
    alone = plait.render(scene, (128, 96), stereo=True, devices=device)
    low, high = np.array(scene.elements[0].bounds)
    scene.add(helix, position=(low + high) / 2, scale=0.65 * (high - low).min()).set_code(torch.ones(1))
    whole, parts = (plait.render(scene, (128, 96), stereo=True, devices=name) for name in (device, f"{device}/4"))
    assert psnr(whole, alone) < 35
    np.testing.assert_allclose(parts[..., :4], whole[..., :4], atol=1.01 / 255)


def test_the_voxel_example_keeps_the_contracts(device):
    assert plait.check(helix, devices=device) == []


@pytest.mark.parametrize("kind", [torch.float16, torch.bfloat16, torch.float64])
def test_types_of_tensor(device, kind):
    def draw(view):
        color = torch.full((view.height, view.width, 3), 0.5, dtype=kind, device=view.device, requires_grad=True)
        return color, color[..., 0] > 0, color[..., 0] * 6

    assert (render(draw, device, precision="full") == [0.5, 0.5, 0.5, 1, 3]).all()


def test_a_gsplat_checkpoint():
    means, quats, scales, opacities, harmonics = splats = random_splats(300)
    weights = {"means": means, "quats": quats, "scales": scales.log(), "opacities": opacities.logit()}
    weights |= {"sh0": harmonics[:, :1], "shN": harmonics[:, 1:]}
    for rank in range(2):
        part = torch.nn.ParameterDict({key: value.chunk(2)[rank] for key, value in weights.items()})
        torch.save({"step": 7, "splats": part.state_dict()}, f"rank{rank}.pt")
    loaded = plait.Splats.from_gsplat("rank0.pt", "rank1.pt")
    assert psnr(render(loaded, "cpu"), render(plait.Splats(*splats), "cpu")) > 60

    torch.save({"splats": weights, "code": os.getcwd}, "code.pt")
    with pytest.raises(plait.Error, match=r"code\.pt: .* holds more than weights"):
        plait.Splats.from_gsplat("code.pt")
    torch.save({"means": means}, "other.pt")
    with pytest.raises(plait.Error, match="lacks quats"):
        plait.Splats.from_gsplat("other.pt")


@needs_gpu
def test_the_device_and_stream_are_current():
    seen = []

    def draw(view):
        seen.append((view.stream, torch.cuda.current_stream().cuda_stream))
        torch.cuda.set_device(view.device)
        weights = torch.eye(3, device=view.device)
        return torch.ones(view.height, view.width, 3, device=view.device) @ weights

    for _ in range(2):
        assert (render(plait.Renderer(draw, parts=True), "cuda:0/2")[..., :4] == 1).all()
    assert all(given == current for given, current in seen)
    assert len(set(seen)) >= 2


@needs_gpu
@pytest.mark.parametrize("selects_device", [False, True])
def test_the_default_stream(selects_device):
    def draw(view):
        if selects_device:
            torch.cuda.set_device(view.device)
        with torch.cuda.stream(torch.cuda.default_stream()):
            torch.cuda._sleep(2_000_000)
            return helix.draw(view)

    declared = replace(helix, draw=draw, default_stream=True)
    assert psnr(render(declared, "cuda:0/2"), render(helix, "cuda:0")) > 60
    if not selects_device:
        assert plait.check(declared, devices="cuda:0") == []
        assert "a stream other than" in plait.check(replace(helix, draw=draw), devices="cuda:0")[0]


@needs_gpu
def test_another_stream_is_named_whatever_its_picture_held_before():
    side = torch.cuda.Stream()

    def draw(view):
        parts = helix.draw(view)
        late = [torch.full_like(part, 200) for part in parts]
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            torch.cuda._sleep(20_000_000)
            for to, part in zip(late, parts, strict=True):
                to.copy_(part)
                part.record_stream(side)
        return tuple(late)

    (finding,) = plait.check(replace(helix, draw=draw), devices="cuda:0")
    assert "a stream other than" in finding


@needs_gpu
def test_a_gpu_tensor_on_a_cpu_device():
    with pytest.raises(plait.Error, match="it is on cuda:0"):
        render(lambda view: torch.ones(view.height, view.width, 3, device="cuda"), "cpu")


@needs_gpu
@pytest.mark.parametrize("terms", [1, 9, 16])
def test_splats_on_the_gpu(terms):
    splats = plait.Splats(*(part.cuda() for part in random_splats(3)))
    for count in (1000, 5000):
        parts = random_splats(count, terms)
        parts[0][5, 1] = parts[4][9, -1, 2] = parts[1][300] = float("nan")
        splats.update(*(part.cuda().requires_grad_() for part in parts))
        for devices in ("cuda:0/2", "cpu"):
            assert psnr(render(splats, devices), render(plait.Splats(*parts), devices)) > 55


@needs_gpu
def test_the_gsplat_adapter_agrees_with_the_built_in_renderer():
    pytest.importorskip("gsplat")
    from gsplat_adapter import gsplat_renderer

    parts = random_splats(2000)
    theirs, ours = render(gsplat_renderer(*parts), "cuda:0/2"), render(plait.Splats(*parts), "cuda:0")
    assert psnr(theirs, ours) > 45
    np.testing.assert_allclose(theirs[..., 4][ours[..., 3] > 0.5], ours[..., 4][ours[..., 3] > 0.5], rtol=0.01)
    assert plait.check(gsplat_renderer(*parts), devices="cuda:0") == []
