"""Wall time and peak memory of whole processes."""

import contextlib
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil
from environment import CHILD_ENVIRONMENT

Command = Sequence[str | Path]

_SAMPLING_SECONDS = 0.003


@dataclass(frozen=True)
class PeakMemory:
    """Resident bytes. Pages that processes share count once for each, so `tree` errs high."""

    largest_process: int
    tree: int


def best_of(runs: int, contenders: Sequence[Callable[[], float]]) -> list[float]:
    """Each contender's least time. They take turns, so a busy spell slows all of them."""
    rounds = [[contender() for contender in contenders] for _ in range(runs)]
    return [min(times) for times in zip(*rounds, strict=True)]


def seconds_of(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def run(command: Command) -> None:
    """Raises unless the command succeeds: the time of a run that gave up means nothing."""
    done = subprocess.run(
        command, env=CHILD_ENVIRONMENT, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise RuntimeError(
            f"{' '.join(map(str, command))} exited with {done.returncode}:\n"
            f"{done.stdout[-2000:]}{done.stderr[-2000:]}"
        )


def wall_seconds(command: Command) -> float:
    return seconds_of(lambda: run(command))


def _resident_bytes_below(parent: psutil.Process) -> int:
    total = 0
    for process in parent.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def peak_memory(command: Command) -> PeakMemory:
    """Takes a run of its own, because sampling would slow a timed one."""
    with tempfile.NamedTemporaryFile("r") as peak_file:
        # A direct child would inherit this large process's peak, so GNU time stands between.
        timed = ["time", "--format=%M", f"--output={peak_file.name}", *command]
        tree = 0
        with subprocess.Popen(
            timed, env=CHILD_ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as child:
            watched = psutil.Process(child.pid)
            while child.poll() is None:
                tree = max(tree, _resident_bytes_below(watched))
                time.sleep(_SAMPLING_SECONDS)
        if child.returncode != 0:
            raise subprocess.CalledProcessError(child.returncode, command)
        largest = 1024 * int(peak_file.read())
    return PeakMemory(largest, max(tree, largest))
