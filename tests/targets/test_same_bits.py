"""The kernel tests pass on aarch64, and every call in them gives the bits that it gives here."""

import json
import os
import re
import shlex
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest
from arm_target import ENVIRONMENTS, unpack_debian
from conftest import BINARY

LIBRARIES = """libfmt9 libhwy1 libsleef3 libtbb12 libre2-9 libfarmhash0 libgtest-dev libgmock-dev
    librapidcheck-dev libsleef-dev libhwy-dev libgomp1"""
SHARED_OBJECTS = "libfmt.so.9 libhwy.so.1 libsleef.so.3 libtbb.so.12 libre2.so.9 libfarmhash.so.0"
TARGETS = "assay_ir assay_kernels assay_test_support kernels_test"


def cross_compile(entry, folder):
    """As the build does it for this machine."""
    words = shlex.split(entry["command"])
    flags = words[next(i for i, word in enumerate(words) if word.startswith("-")) :]
    at = flags.index("-o") + 1
    flags[at] = str(folder / flags[at].replace("/", "_"))
    command = ["ccache", "aarch64-linux-gnu-g++", *flags]
    subprocess.run(command, cwd=entry["directory"], check=True)
    return flags[at]


def results_of_calls(*command):
    environment = {**os.environ, "ASSAY_TEST_DIGESTS": "1", "RC_PARAMS": "seed=1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, re.sub(r"\ndigest .*\n", "", done.stdout)[-8000:] + done.stderr
    results = defaultdict(set)
    for call, result in re.findall(r"^digest (.*) = (.*)$", done.stdout, re.MULTILINE):
        results[call].add(result)
    return results


@pytest.mark.heavy
def test_aarch64_gives_the_same_bits(tmp_path):
    root = ENVIRONMENTS / "aarch64-libraries"
    libraries = root / "usr" / "lib" / "aarch64-linux-gnu"
    if not libraries.exists():
        root.mkdir(parents=True, exist_ok=True)
        unpack_debian(root, LIBRARIES)
    entries = [
        entry
        for entry in json.loads(BINARY.with_name("compile_commands.json").read_text())
        if any(f"/{target}.dir/" in entry["command"] for target in TARGETS.split())
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(lambda entry: cross_compile(entry, tmp_path), entries))
    link = [*objects, *(libraries / name for name in SHARED_OBJECTS.split())]
    link += [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lgtest_main", "-lgmock", "-lgtest"]
    program = tmp_path / "kernels_test"
    subprocess.run(["aarch64-linux-gnu-g++", *link, "-lrapidcheck", "-o", program], check=True)

    here = results_of_calls(BINARY.with_name("kernels_test"))
    emulator = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", "/usr/aarch64-linux-gnu"]
    there = results_of_calls(*emulator, "-E", f"LD_LIBRARY_PATH={libraries}", program)
    assert len(here) > 1000
    assert [call for call in sorted(here) if here[call] != there[call]] == []
