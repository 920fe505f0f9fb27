"""Gathers seeds from the tests, once, and then runs each fuzzer. `make fuzz` builds what it needs and starts it."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from fuzz.seeds import write_seeds
from support.program import BUILD, ROOT

C_TESTS = "splat_ply splat_packed splat_sog splat_spz mesh_formats mesh_shading ngp_snapshot crowd_rig particles puppet"
PYTHON_TESTS = "cli/test_composite cli/test_films cli/test_crowds cli/test_meshes cli/test_post python/test_avatars"
LIMITS = ["-timeout=20", "-rss_limit_mb=3072", "-malloc_limit_mb=2048", "-report_slow_units=3"]
# Keeping a deep stack for each allocation would take longer than many a parse.
SANITIZERS = {"ASAN_OPTIONS": "malloc_context_size=4", "UBSAN_OPTIONS": "print_stacktrace=1"}


def gather_seeds(corpora):
    with tempfile.TemporaryDirectory() as records:
        recorder = BUILD / "tests/fuzz/record_inputs.so"
        environment = {**os.environ, "LD_PRELOAD": str(recorder), "PLAIT_FUZZ_RECORDS": records, "PLAIT_TEST_DATA": ""}
        commands = [[BUILD / f"tests/test_{name}"] for name in C_TESTS.split()]
        commands.append([sys.executable, "-m", "pytest", *(f"tests/{name}.py" for name in PYTHON_TESTS.split())])
        for command in commands:
            subprocess.run(command, cwd=ROOT, env=environment, check=True)
        write_seeds(Path(records), corpora)


def fuzz(build, corpus, seconds):
    """Returns whether it found nothing."""
    own = build / f"tests/fuzz/fuzz_{corpus.name}"
    program = own if own.exists() else build / "tests/fuzz/fuzz_files"
    findings = build / "findings"
    findings.mkdir(exist_ok=True)
    log = findings / f"{corpus.name}.log"
    options = [f"-max_total_time={seconds}", f"-artifact_prefix={findings}/{corpus.name}-", "-print_final_stats=1"]
    # Each run makes and removes files, which on a disk can take longer than reading them.
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with log.open("w") as output, tempfile.TemporaryDirectory(dir=in_memory) as scratch:
        status = subprocess.run(
            [program, corpus, *options, *LIMITS, "-entropic_scale_per_exec_time=1"],
            env={**os.environ, "PLAIT_SIMD": "baseline", "TMPDIR": scratch, **SANITIZERS},
            stderr=output,
        ).returncode
    text = log.read_text(errors="replace")
    runs, edges = ([0, *re.findall(pattern, text)][-1] for pattern in (r"executed_units: (\d+)", r"cov: (\d+)"))
    print(f"{corpus.name}: {runs} runs, {edges} edges, {f'FAILED: see {log}' if status else 'no finding'}", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with the fuzzers")
    parser.add_argument("seconds", type=int, help="for each corpus")
    parser.add_argument("names", nargs="*", help="of corpora; all by default")
    arguments = parser.parse_args()
    corpora = arguments.build.resolve() / "corpora"
    if not corpora.exists():
        gather_seeds(corpora)
    known = sorted(corpus.name for corpus in corpora.iterdir())
    if set(arguments.names) - set(known):
        parser.error(f"the corpora are {', '.join(known)}")
    # On one core the library starts no helper threads, so that a finding repeats.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    results = [fuzz(corpora.parent, corpora / name, arguments.seconds) for name in arguments.names or known]
    sys.exit(0 if all(results) else 1)


main()
