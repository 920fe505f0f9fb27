#!/usr/bin/env python3
"""Draw glTF models with plait on the CPU and with Mesa's llvmpipe, and compare pictures and times.

Both take one sample a pixel, with the same BRDF, sun and ambient light, and no shadows or occlusion. llvmpipe's side
has only the base colour map, draws lines a pixel wide, and neither mirrors textures nor sorts what it blends. Frames
alternate, and each side's fastest counts.

python3 bench/llvmpipe_compare.py hotel_room.glb    # needs moderngl, Pillow and plait's Python package
"""

import argparse
import os
import time
from pathlib import Path
from typing import Any

import moderngl
import numpy as np
from gltf_reference import Model

import plait

FOV_DEGREES = 60.0
VERTEX = """
uniform mat4 to_clip;
in vec3 POSITION, NORMAL; in vec2 UV; in vec4 COLOR;
out vec3 point, normal; out vec2 uv; out vec4 tint;
void main() { point = POSITION; normal = NORMAL; uv = UV; tint = COLOR; gl_Position = to_clip * vec4(POSITION, 1); }
"""
FRAGMENT = """
uniform vec3 eye, emissive; uniform vec4 factor; uniform float metallic, roughness, cutoff; uniform sampler2D map;
in vec3 point, normal; in vec2 uv; in vec4 tint;
out vec4 result;
const vec3 to_sun = vec3(0.36, 0.8, 0.48), sun = vec3(2.4, 2.3, 2.15), ambient = vec3(0.28, 0.3, 0.34);
void main() {
    vec4 base = factor;
    if (TINTED) base *= tint;
    if (TEXTURED) base *= texture(map, uv);
    if (MASKED && base.a < cutoff) discard;
    vec3 color = base.rgb;
    if (LIT) {
        vec3 n = normalize(SMOOTH ? (gl_FrontFacing ? normal : -normal) : cross(dFdx(point), dFdy(point)));
        vec3 v = normalize(eye - point), h = normalize(v + to_sun);
        float nl = max(dot(n, to_sun), 0), nv = max(dot(n, v), 1e-3), nh = dot(n, h);
        float a2 = max(roughness, 0.06); a2 *= a2; a2 *= a2;
        float d = nh * nh * (a2 - 1) + 1, f = 1 - dot(v, h);
        f *= f * f * f * f;
        float lobe = a2 / (3.14159265 * d * d * (nl + sqrt(mix(a2, 1, nl * nl))) * (nv + sqrt(mix(a2, 1, nv * nv))));
        vec3 dielectric = mix(color / 3.14159265, vec3(lobe), 0.04 + 0.96 * f);
        vec3 direct = mix(dielectric, mix(color, vec3(1), f) * lobe, metallic) * nl;
        vec4 r = roughness * vec4(-1, -0.0275, -0.572, 0.022) + vec4(1, 0.0425, 1.04, -0.04);
        vec2 fit = max(vec2(-1.04, 1.04) * (min(r.x * r.x, exp2(-9.28 * nv)) * r.x + r.y) + r.zw, 0);
        vec3 metal = color * fit.x + fit.y + color * color * (1 - fit.x - fit.y);
        color = emissive + sun * direct + ambient * mix(mix(color, vec3(1), 0.04 * fit.x + fit.y), metal, metallic);
    }
    result = vec4(color, BLENDED ? base.a : 1);
}
"""
GL_SRGB8_ALPHA8 = 0x8C43
GL_FRAMEBUFFER_SRGB = 0x8DB9
GL_CLAMP_TO_EDGE = 33071


class Peer:
    def __init__(self, context: Any, model: Model, size: tuple[int, int]) -> None:
        self.context = context
        self.model = model
        self.programs: dict[str, Any] = {}
        self.textures: dict[int, Any] = {}
        self.color = context.texture(size, 4, internal_format=GL_SRGB8_ALPHA8)
        self.target = context.framebuffer([self.color], context.depth_renderbuffer(size))
        self.draws = sorted((self.prepare(*item) for item in model.primitives()), key=lambda draw: draw["blends"])

    def texture(self, index: int) -> Any:
        if index not in self.textures:
            item = self.model.root["textures"][index]
            sampler = self.model.root["samplers"][item["sampler"]] if "sampler" in item else {}
            image = self.model.image(item)
            made = self.context.texture(image.size, 4, image.tobytes(), internal_format=GL_SRGB8_ALPHA8)
            made.build_mipmaps()
            made.repeat_x, made.repeat_y = (sampler.get(key) != GL_CLAMP_TO_EDGE for key in ("wrapS", "wrapT"))
            self.textures[index] = made
        return self.textures[index]

    def prepare(self, primitive: Any, values: Any, mirrored: bool) -> dict[str, Any]:
        material = self.model.root["materials"][primitive["material"]] if "material" in primitive else {}
        metal = material.get("pbrMetallicRoughness", {})
        base = metal.get("baseColorTexture")
        mode = primitive.get("mode", moderngl.TRIANGLES)
        switches = {
            "TINTED": "COLOR_0" in values,
            "TEXTURED": base is not None,
            "SMOOTH": "NORMAL" in values,
            "MASKED": material.get("alphaMode") == "MASK",
            "BLENDED": material.get("alphaMode") == "BLEND",
            "LIT": "KHR_materials_unlit" not in material.get("extensions", {}) and mode >= moderngl.TRIANGLES,
        }
        head = "#version 330\n" + "".join(f"#define {key} {str(on).lower()}\n" for key, on in switches.items())
        if head not in self.programs:
            self.programs[head] = self.context.program(head + VERTEX, head + FRAGMENT)
        program = self.programs[head]
        uv = values.get(f"TEXCOORD_{base.get('texCoord', 0)}") if base else None
        if transform := (base or {}).get("extensions", {}).get("KHR_texture_transform"):
            cosine, sine = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
            uv = uv * transform.get("scale", 1) @ np.array([[cosine, -sine], [sine, cosine]]) + transform.get(
                "offset", 0
            )
        inputs = {
            "POSITION": values["POSITION"],
            "NORMAL": values.get("NORMAL"),
            "UV": uv,
            "COLOR": values.get("COLOR_0"),
        }
        content = [
            (self.context.buffer(data.astype("f4").tobytes()), f"{data.shape[1]}f", name)
            for name, data in inputs.items()
            if data is not None and program.get(name, None)
        ]
        listed = self.model.accessor(primitive["indices"]).astype("u4") if "indices" in primitive else None
        indices = None if listed is None else self.context.buffer(listed.tobytes())
        return {
            "array": self.context.vertex_array(program, content, indices, mode=mode),
            "texture": self.texture(base["index"]) if base else None,
            "culls": not material.get("doubleSided"),
            "front": "cw" if mirrored else "ccw",
            "blends": switches["BLENDED"],
            "uniforms": {
                "factor": tuple(metal.get("baseColorFactor", (1, 1, 1, 1))),
                "emissive": tuple(material.get("emissiveFactor", (0, 0, 0))),
                "metallic": metal.get("metallicFactor", 1),
                "roughness": metal.get("roughnessFactor", 1),
                "cutoff": material.get("alphaCutoff", 0.5),
            },
        }

    def look(self, eye: Any, aim: Any, near: float) -> None:
        back = (eye - aim) / np.linalg.norm(eye - aim)
        right = np.cross((0, 1, 0), back) / np.hypot(back[0], back[2])
        focal = 1 / np.tan(np.radians(FOV_DEGREES / 2))
        width, height = self.color.size
        rows = np.array([right * focal * height / width, np.cross(back, right) * focal, -back, -back])
        matrix = np.c_[rows, -rows @ eye - (0, 0, 2 * near, 0)]
        for program in self.programs.values():
            program["to_clip"].write(matrix.T.astype("f4").tobytes())
            if program.get("eye", None):
                program["eye"] = tuple(eye)

    def draw_ms(self) -> float:
        start = time.perf_counter()
        self.target.use()
        self.target.clear()
        self.context.enable_direct(GL_FRAMEBUFFER_SRGB)
        self.context.blend_func = (
            moderngl.SRC_ALPHA,
            moderngl.ONE_MINUS_SRC_ALPHA,
            moderngl.ONE,
            moderngl.ONE_MINUS_SRC_ALPHA,
        )
        for draw in self.draws:
            self.context.enable_only(
                moderngl.DEPTH_TEST | moderngl.CULL_FACE * draw["culls"] | moderngl.BLEND * draw["blends"]
            )
            self.context.front_face = draw["front"]
            for name, value in draw["uniforms"].items():
                if uniform := draw["array"].program.get(name, None):
                    uniform.value = value
            if draw["texture"]:
                draw["texture"].use()
            draw["array"].render()
        self.context.finish()
        return 1e3 * (time.perf_counter() - start)

    def read(self) -> Any:
        return np.frombuffer(self.color.read(), "u1").reshape(self.color.height, self.color.width, 4)[::-1] / 255


def compare(context: Any, path: Path, arguments: argparse.Namespace) -> str:
    size = (arguments.width, arguments.height)
    scene = plait.Scene()
    bounds = scene.add(path, options={"samples": 1, "shadows": False, "occlusion": False, "animation": "none"}).bounds
    low, high = np.array(bounds)
    aim = (low + high) / 2
    reach = float(np.linalg.norm(high - low))
    eye = aim + (high - low) * (0.2, 0.05, 0.2) if arguments.inside else aim + reach * np.array([0.25, 0.35, 0.7])
    scene.set_camera(tuple(eye), tuple(aim), fov_y=FOV_DEGREES, near=0.01 * reach)
    peer = Peer(context, Model(path), size)
    peer.look(eye, aim, 0.01 * reach)
    with plait.Engine(scene, "cpu") as engine:
        own_ms, peer_ms = np.min([(engine.render(size).frame_ms, peer.draw_ms()) for _ in range(arguments.frames)], 0)
        own = np.asarray(engine.render(size).read())[..., :4]
    other = peer.read()
    psnr = -10 * np.log10(np.mean((own - other) ** 2) + 1e-12)
    differing = np.sum((own[..., 3] > 0) != (other[..., 3] > 0))
    times = f"plait {own_ms:.1f} ms, llvmpipe {peer_ms:.1f} ms, {peer_ms / own_ms:.2f} times"
    return f"{times}; {psnr:.1f} dB, coverage differs in {differing}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--width", type=int, default=1920)
    parser.add_argument("--height", type=int, default=1080)
    parser.add_argument("--frames", type=int, default=20)
    parser.add_argument("--inside", action="store_true", help="stand within the model")
    arguments = parser.parse_args()
    os.environ.update(LIBGL_ALWAYS_SOFTWARE="1", LP_NUM_THREADS=str(len(os.sched_getaffinity(0))))
    context = moderngl.create_context(standalone=True, backend="egl")
    print(context.info["GL_RENDERER"], context.info["GL_VERSION"])
    for path in arguments.models:
        print(f"{path.name}: {compare(context, path, arguments)}", flush=True)


if __name__ == "__main__":
    main()
