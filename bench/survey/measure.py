"""Runs one subject through each interface, and its floor and its peer."""

import os
import re
import shutil
import struct
import subprocess
import sys
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from survey.inputs import Input
from survey.peers import ABSENT
from survey.subjects import ROOT, Subject

Report = dict[str, float]
INTERFACES = "cli", "c", "python"
MOST_REPEATS = 4
PHASES = {"read": "load", "draw": "frame", "write": "write"}


class Failure(Exception):
    pass


@dataclass
class Result:
    """Times are in milliseconds."""

    name: str
    size: str
    contents: str
    cold: Report = field(default_factory=dict)
    """A whole process, by interface, as are the next three."""
    floor: Report = field(default_factory=dict)
    peak_mb: Report = field(default_factory=dict)
    call: Report = field(default_factory=dict)
    """Loading, a warm frame or writing, alone."""
    peer: str | None = None
    peer_ms: float | None = None
    failure: str | None = None

    def gap(self, interface: str) -> float | None:
        return self.cold[interface] / self.floor[interface] if interface in self.floor else None

    def over_peer(self) -> float | None:
        return self.call["c"] / self.peer_ms if self.peer_ms else None


class Bench:
    def __init__(self, build: Path, devices: str, cpu_time: bool, scratch: Path) -> None:
        self.build, self.devices, self.cpu_time, self.scratch = build, devices, cpu_time, scratch
        self.gpu = re.match(r"cuda:(\d+)", devices)
        # Starting CUDA takes so long that repeats would add minutes.
        self.repeat_ms = 100 if self.gpu else 800
        self.environment = os.environ | {
            "PLAIT_LIBRARY": str(build / "libplait.so"),
            "PLAIT_PYTHON": sys.executable,
            "PYTHONPATH": os.pathsep.join(
                [str(ROOT / "python"), str(ROOT / "bench"), *filter(None, [os.getenv("PYTHONPATH")])]
            ),
        }
        # An installed package has its bytecode.
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        self.run_once(sys.executable, "-c", "import survey.probe")
        self.empty_frames: dict[tuple[int, int], float] = {}
        self.empty = self.run(self.tool("launch"))["process"]
        self.numpy = self.run(sys.executable, "-c", "import numpy")["process"] - self.empty
        self.context = self.run(self.tool("launch"), "--cuda", self.gpu[1])["process"] - self.empty if self.gpu else 0

    def tool(self, name: str) -> Path:
        return self.build / f"bench/survey_{name}"

    def run_once(self, *command: object) -> tuple[Report, float]:
        """What it reports, and its time by the wall clock."""
        # Replacing a file would add the time of deleting the old one.
        for earlier in [*self.scratch.glob("out*"), *self.scratch.glob("peer*")]:
            earlier.unlink()
        arguments = [str(each) for each in (self.tool("launch"), *command)]
        result = subprocess.run(arguments, capture_output=True, text=True, cwd=self.scratch, env=self.environment)
        if result.returncode:
            raise Failure(result.stderr.strip() or f"{' '.join(arguments[1:])} failed")
        lines = re.findall(r"^(\w+) ([\d.e+-]+)(?: ([\d.e+-]+))?$", result.stdout, re.MULTILINE)
        report = {name: float(cpu if cpu and self.cpu_time else wall) for name, wall, cpu in lines}
        report["process"] -= report.get("extra", 0)
        return report, next(float(wall) for name, wall, _ in lines if name == "process")

    def run(self, *command: object) -> Report:
        """The least of each figure, over as many runs as are quick."""
        best, spent_ms = self.run_once(*command)
        for count in range(1, MOST_REPEATS):
            # A first run can be far slower: a virtual machine has given its free memory back to the host.
            if spent_ms < self.repeat_ms * (3 if count == 1 and not self.gpu else 1):
                report, wall_ms = self.run_once(*command)
                best = {name: min(value, report[name]) for name, value in best.items()}
                spent_ms += wall_ms
        return best

    def floor(self, steps: list[tuple[str, str | int]], folder: Path) -> float:
        words = [each for step, what in steps for each in (step, folder / what if isinstance(what, str) else what)]
        return self.run(self.tool("floor"), *words)["floor"] if steps else 0

    def peer(self, result: Result, name: str, *files: object) -> None:
        report = self.run(sys.executable, "-m", "survey.peers", name, *files)
        result.peer, result.peer_ms = name.partition("_")[0], None if ABSENT in report else report["peer"]

    def through(self, result: Result, commands: dict[str, list[object]]) -> dict[str, Report]:
        reports = {interface: self.run(*command) for interface, command in commands.items()}
        for interface, report in reports.items():
            result.cold[interface], result.peak_mb[interface] = report["process"], report["peak"]
            if interface != "cli":
                result.call[interface] = report[PHASES[result.name.split()[0]]]
        return reports

    def set_floors(self, result: Result, work_ms: float) -> None:
        for interface in result.cold:
            needs_numpy = interface == "python" or result.name == "draw python"
            result.floor[interface] = self.empty + needs_numpy * self.numpy + work_ms

    def read(self, subject: Subject, made: Input, folder: Path, result: Result) -> None:
        file = folder / made.files[0]
        commands: dict[str, list[object]] = {
            "cli": [self.build / "plait", "info", file],
            "c": [self.tool("probe"), file],
            "python": [sys.executable, "-m", "survey.probe", file],
        }
        self.through(result, commands)
        self.set_floors(result, self.floor(made.floor, folder))
        if subject.peer:
            self.peer(result, subject.peer, file)

    def output_steps(self) -> list[tuple[str, str | int]]:
        """For what the last command wrote."""
        outputs = sorted(self.scratch.glob("out*"))
        steps: list[tuple[str, str | int]] = [("write", sum(each.stat().st_size for each in outputs))]
        if outputs[0].suffix == ".png":
            (self.scratch / "rows").write_bytes(b"".join(map(filtered_rows, outputs)))
            steps.append(("deflate", str(self.scratch / "rows")))
        shutil.move(outputs[0], self.scratch / "written")
        return steps

    def render(self, subject: Subject, made: Input, folder: Path, result: Result) -> None:
        huge, composites = result.size == "huge", len(made.files) > 1
        size = made.size or ((64, 64) if not huge else (480, 270) if subject.costly and not self.gpu else (1920, 1080))
        files = [folder / (name.replace("_field.so", "_field_cuda.so") if self.gpu else name) for name in made.files]
        frames, output, devices = subject.frames[huge], subject.output, "cpu" if composites else self.devices
        cli: list[object] = [*files, "--devices", devices]
        if not composites:
            cli += ["--size", "{}x{}".format(*size), "--plugins", *(["--frames", frames] if frames > 1 else [])]
        verb = "composite" if composites else "bench" if output.endswith(".json") else "render"
        job = [devices, *size, frames, output]
        commands: dict[str, list[object]] = {
            "python": [sys.executable, "-m", "survey.probe", *job, *files],
            "cli": [self.build / "plait", verb, *cli, "--trace" if verb == "bench" else "-o", output],
            "c": [self.tool("probe"), *job, *files],
        }
        if output.endswith((".json", ".mp4")):
            # Python writes neither.
            del commands["python"]
        reports = self.through(result, commands)
        steps = self.output_steps()
        if subject.name == "draw python" and self.cpu_time:
            # In C it is drawn by a child, whose CPU time is unknown until it ends.
            reports["c"]["frame"] = result.call["c"] = result.call["python"]
        work_ms = self.floor(made.floor, folder) + frames * reports["c"]["frame"] + self.floor(steps, folder)
        if subject.kind == "draw":
            result.peer, result.peer_ms = "empty frame", self.empty_frame(size)
        elif subject.peer == "json_write":
            self.peer(result, subject.peer, "written")
        elif subject.peer:
            layers = sorted(folder.glob("layer*.npy"))
            self.peer(result, subject.peer, *(layers if composites else (layers * frames)[:frames]))
        if composites:
            for interface in result.call:
                result.call[interface] += reports[interface]["load"] + reports[interface]["frame"]
        # Nothing but the encoder bounds a video.
        work_ms += (result.peer_ms or 0) if output.endswith(".mp4") else 0
        self.set_floors(result, work_ms + (0 if composites else self.context))

    def empty_frame(self, size: tuple[int, int]) -> float:
        if size not in self.empty_frames:
            self.empty_frames[size] = self.run(self.tool("probe"), self.devices, *size, 1, "out.json")["frame"]
        return self.empty_frames[size]

    def measure(self, subject: Subject, size: str, made: Input, folder: Path) -> Result:
        if subject.peer == "ffmpeg" and not shutil.which("ffmpeg"):
            return Result(subject.name, size, made.contents, peer="ffmpeg")
        result = Result(subject.name, size, made.contents)
        try:
            (self.read if subject.kind == "read" else self.render)(subject, made, folder, result)
        except Failure as failure:
            return Result(subject.name, size, made.contents, failure=str(failure))
        return result


def filtered_rows(png: Path) -> bytes:
    data, place, packed = png.read_bytes(), 8, []
    while place < len(data):
        length, kind = struct.unpack_from(">I4s", data, place)
        packed += [data[place + 8 : place + 8 + length]] if kind == b"IDAT" else []
        place += length + 12
    return zlib.decompress(b"".join(packed))
