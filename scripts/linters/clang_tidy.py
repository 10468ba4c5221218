"""Runs clang-tidy on each CMake target as one generated translation unit.

Nearly all of clang-tidy's time goes to library headers, which it then reads once a folder.
"""

import json
import os
import re
import shlex
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

# The compiler has already given its warnings, and clang rejects GCC's tuning options.
KEPT_FLAGS = ("-D", "-I", "-isystem", "-std=")


class Unit(NamedTuple):
    name: str
    flags: tuple[str, ...]


def unit_of(source: Path, command: str) -> Unit:
    words = shlex.split(command.replace("-isystem ", "-isystem"))
    flags = tuple(word for word in words if word.startswith(KEPT_FLAGS))
    name = re.findall(r"CMakeFiles/([^/]+)\.dir/", command)[0]
    # Such a file includes itself once for each instruction set, so it must stand alone.
    if "hwy/foreach_target.h" in source.read_text():
        return Unit(f"{name}.{source.stem}", (*flags, "-DHWY_COMPILE_ONLY_STATIC"))
    return Unit(name, flags)


def lint_unit(unit: Unit, sources: list[Path]) -> bool:
    path = Path(f"build/tidy/{unit.name}.{sources[0].stem}.cc")
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f'#include "{source}"\n' for source in sources))
    start = time.monotonic()
    result = subprocess.run(
        ["clang-tidy", "--quiet", "--config-file=.clang-tidy", path, "--", "-w", *unit.flags],
        capture_output=True,
        text=True,
        check=False,
    )
    print(f"clang-tidy: {unit.name} ({time.monotonic() - start:.0f} s)", flush=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def sources_of(compiled: Path) -> list[Path]:
    """The project's files behind one that the build compiles, which may be a batch of them."""
    if compiled.parent.name != "Unity":
        return [compiled.resolve()]
    return [Path(name).resolve() for name in re.findall(r'#include "(.+)"', compiled.read_text())]


def run_clang_tidy(files: list[Path]) -> bool:
    wanted = {path.resolve() for path in files if path.suffix == ".cc"}
    units: dict[Unit, list[Path]] = defaultdict(list)
    for entry in json.loads(Path("build/compile_commands.json").read_text()):
        for source in sources_of(Path(entry["file"])):
            if source in wanted:
                wanted.remove(source)
                units[unit_of(source, entry["command"])].append(source)
    for source in sorted(wanted):
        print(f"{source}: no CMake target builds this file")
    # Largest first, so that no core is left with a long unit at the end.
    order = sorted(units, key=lambda unit: -sum(path.stat().st_size for path in units[unit]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: lint_unit(unit, units[unit]), order))
    return all(results) and not wanted
