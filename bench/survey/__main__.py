"""Times every reader, renderer and writer, on tiny and huge inputs that it generates, as a cold process through the
command line, C and Python. Each is printed beside its floor and its peer, the widest gap first.

    cmake --build build --target survey && python3 bench/survey
"""

import argparse
import dataclasses
import json
import os
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# Run as a folder, the package is not yet where Python looks. The tests have some of its generators.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))

import numpy as np

from survey import tables
from survey.inputs import Input, Order
from survey.measure import Bench, Failure, Result
from survey.subjects import ROOT, SUBJECTS, Subject

SIZES = "tiny", "huge"


def folder_of(subject: Subject, size: str, given: argparse.Namespace) -> Path:
    name = f"{subject.make.__module__.rpartition('.')[2]}-{subject.make.__name__}-{size}-{given.seed}"
    return Path(given.inputs, name)


def generate(subject: Subject, size: str, given: argparse.Namespace) -> Input:
    """Unless an earlier run left it there."""
    folder = folder_of(subject, size, given)
    record = folder / "input.json"
    if not record.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        os.chdir(folder)
        made = subject.make(Order(size == "huge", np.random.default_rng(given.seed), given.build))
        record.write_text(json.dumps(dataclasses.asdict(made)))
    kept = Input(**json.loads(record.read_text()))
    return dataclasses.replace(kept, size=kept.size and (kept.size[0], kept.size[1]))


def parse_arguments(scratch: Path) -> argparse.Namespace:
    def absolute(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser("survey", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--build", type=absolute, default=ROOT / "build", help="the build folder")
    parser.add_argument("--devices", default="cpu", help="as for plait; cpu")
    parser.add_argument("--only", action="append", metavar="NAME", help='jobs with these words, as in "read obj, huge"')
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--inputs", type=absolute, default=scratch / "inputs", help="keep them here for later runs")
    parser.add_argument("--cpu-time", action="store_true", help="not the wall clock: for a machine that is shared")
    parser.add_argument("--no-peers", action="store_true", help="the slowest take longer than all the rest")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true")
    form.add_argument("--markdown", action="store_true", help="the table in docs/performance.md")
    given = parser.parse_args()
    if not (given.build / "bench/survey_probe").exists():
        parser.error(f"build it first: cmake --build {given.build} --target survey")
    return given


def survey(scratch: Path) -> int:
    given = parse_arguments(scratch)
    subjects = [
        dataclasses.replace(each, peer=None) if given.no_peers and each.peer != "ffmpeg" else each for each in SUBJECTS
    ]
    jobs = [
        (each, size)
        for each in subjects
        for size in SIZES
        if any(words in f"{each.name}, {size}" for words in given.only or [""])
    ]
    if not jobs:
        sys.exit("no job has that name; they are: " + ", ".join(subject.name for subject in SUBJECTS))
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        distinct = {folder_of(*job, given): job for job in jobs}
        inputs = {folder: pool.submit(generate, *job, given) for folder, job in distinct.items()}
    bench = Bench(given.build, given.devices, given.cpu_time, scratch)
    print(tables.heading(), file=sys.stderr)
    results = []
    for subject, size in jobs:
        folder = folder_of(subject, size, given)
        if failure := inputs[folder].exception():
            results.append(Result(subject.name, size, "", failure=f"can't generate it: {failure!r}"))
        else:
            results.append(bench.measure(subject, size, inputs[folder].result(), folder))
        print(tables.row(results[-1]), file=sys.stderr, flush=True)
    if given.json:
        print(json.dumps([dataclasses.asdict(result) for result in tables.by_gap(results)]))
    elif given.markdown:
        print(tables.markdown(results))
    else:
        print("", tables.heading(), *map(tables.row, tables.by_gap(results)), sep="\n")
    return any(result.failure for result in results)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        try:
            sys.exit(survey(Path(temporary)))
        except Failure as failure:
            sys.exit(f"survey: {failure}")
