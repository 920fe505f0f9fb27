"""Looking at processes, and starting plait under MPI."""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from .program import BUILD


def status_of(process):
    """The fields of /proc/PID/stat after the name, or None once it has ended."""
    with contextlib.suppress(OSError):
        fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
        return fields if fields and fields[0] != "Z" else None
    return None


def children_of(parent):
    everyone = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return [process for process in everyone if (status_of(process) or [0, 0])[1] == str(parent)]


def thread_facts(process, key):
    """That line of each thread's status."""
    values = []
    for path in Path(f"/proc/{process}/task").glob("*/status"):
        with contextlib.suppress(OSError):
            values += re.findall(rf"^{key}:\s+(\w+)", path.read_text(), re.MULTILINE)
    return values


def rank_process(launcher, rank):
    for process in children_of(launcher.pid):
        with contextlib.suppress(OSError):
            if f"OMPI_COMM_WORLD_RANK={rank}\0".encode() in Path(f"/proc/{process}/environ").read_bytes():
                return process
    return None


def launch(*groups, options=(), launcher="mpirun", program=BUILD / "plait"):
    """Each group is mpirun's options for some ranks, such as ("-n", 2), and then plait's arguments."""
    if not shutil.which(launcher) or not (BUILD / "plait-mpi.so").exists():
        pytest.skip("no MPI")
    command = [launcher, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *options]
    for index, (placement, arguments) in enumerate(groups):
        # With the default, a busy machine could have a sound rank dropped.
        is_timed = index == 0 and {"render", "bench", "demo"} & {*arguments[:1]} and "--rank-timeout" not in arguments
        patience = ("--rank-timeout", 300) if is_timed else ()
        command += [*[":"] * (index > 0), *placement, program, *arguments, *patience]
    # Open MPI leaks by itself. Its probe for one vendor's network takes a second of each start.
    environment = {**os.environ, "ASAN_OPTIONS": "exitcode=99:detect_leaks=0", "OMPI_MCA_pml": "ob1"}
    environment |= {"OMPI_MCA_btl": "^ofi,openib,uct", "OMPI_MCA_osc": "sm"}
    # Looking for GPUs, it would connect to every X display, and die if one closed meanwhile.
    environment["HWLOC_COMPONENTS"] = "-gl,-opencl"
    # Or it would sleep for two seconds at the end of each job that fails.
    environment["OMPI_MCA_odls_base_sigkill_timeout"] = "0"
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*map(str, command)], text=True, env=environment, **pipes)


def finish(launched, status=0):
    try:
        output, errors = launched.communicate(timeout=300)
    finally:
        launched.terminate()
    assert launched.returncode == status, output + errors
    return subprocess.CompletedProcess(launched.args, status, output, errors)


def run_ranks(count, *arguments, status=0):
    return finish(launch((("-n", count), arguments)), status)
