"""An aarch64 system for qemu-user: Debian's Python, and the runtimes' wheels. It downloads."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from environment import CACHE, CHECKOUT

ENVIRONMENTS = Path(os.environ.get("ASSAY_ENVIRONMENTS", CACHE / "environments"))
DEBIAN = """python3.11-minimal libpython3.11-minimal libpython3.11-stdlib libc6 libgcc-s1 libstdc++6
    zlib1g libexpat1 libffi8 libssl3 libbz2-1.0 liblzma5 libuuid1"""
WHEELS = """numpy onnxruntime ai-edge-litert apache-tvm apache-tvm-ffi ml-dtypes flatbuffers
    typing-extensions"""
# qemu would show the host's, on which onnxruntime crashes.
PROCESSOR = """processor : {}
CPU implementer : 0x41
CPU architecture: 8
CPU variant : 0x0
CPU part : 0xd0c
CPU revision : 0

"""


def pins_of(backend):
    lines = (CHECKOUT / "scripts" / "requirements" / f"{backend}.txt").read_text().splitlines()
    return [line for line in lines if "==" in line and not line.startswith("#")]


def unpack_debian(root, packages=DEBIAN):
    """With lists of its own, so that the machine's apt is left as it is."""
    with tempfile.TemporaryDirectory() as folder:
        settings = ["APT::Architecture=arm64", "APT::Architectures=arm64"]
        settings += [f"Dir::State::lists={folder}", f"Dir::Cache={folder}"]
        apt = [
            "apt-get",
            "-qq",
            *(f"-o{each}" for each in settings),
            "-oDir::State::status=/dev/null",
        ]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "download", *packages.split()], check=True, cwd=folder)
        for package in Path(folder).glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, root], check=True)


def install_wheels(site):
    pins = [pin for backend in ("run", "litert", "tvm") for pin in pins_of(backend)]
    pinned = {pin.split("==")[0]: pin for pin in pins}
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--no-deps"]
    pip += ["--only-binary=:all:", "--python-version=3.11", "--no-compile", f"--target={site}"]
    pip += [f"--platform=manylinux{tag}_aarch64" for tag in ("_2_28", "_2_27", "2014")]
    subprocess.run([*pip, *(pinned.get(name, name) for name in WHEELS.split())], check=True)


def arm_arguments():
    """The --via and --python that reach it."""
    root = ENVIRONMENTS / "aarch64"
    processors = root / "proc" / "cpuinfo"
    if not processors.exists():
        processors.parent.mkdir(parents=True, exist_ok=True)
        unpack_debian(root)
        install_wheels(root / "site")
        processors.write_text("".join(map(PROCESSOR.format, range(os.cpu_count()))))
    # The default processor has SME, with which XNNPACK's int8 results are wrong under qemu 7.2.
    via = ["qemu-aarch64", "-cpu", "neoverse-n1", "-L", str(root), "-E", f"PYTHONPATH={root}/site"]
    return ["--via", shlex.join(via), "--python", root / "usr" / "bin" / "python3.11"]
