"""Runs every command and program in docs/golden.md, and then the same tests on a faulty kernel."""

import re
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT


@pytest.fixture(scope="module")
def followed(assay, testdata, tmp_path_factory):
    """The folder in which the guide was followed, and what its commands printed."""
    folder = tmp_path_factory.mktemp("guide")
    shutil.copytree(testdata, folder, dirs_exist_ok=True)
    path = f"{assay.binary.parent}:{assay.environment['PATH']}"
    printed = ""
    guide = (ROOT / "docs" / "golden.md").read_text()
    for language, text in re.findall(r"```(\w+)\n(.*?)```", guide, re.DOTALL):
        if language in ("c", "cpp"):
            (folder / re.match(r"/\* ([\w.]+)", text)[1]).write_text(text)
        elif language == "python":
            subprocess.run([sys.executable, "-c", text], cwd=folder, check=True)
        for line in text.splitlines() if language == "sh" else ():
            done = subprocess.run(
                line,
                shell=True,
                cwd=folder,
                env={**assay.environment, "PATH": path},
                capture_output=True,
                text=True,
            )
            assert done.returncode == ("# exits 1" in line), line + done.stdout + done.stderr
            printed += done.stdout
    return folder, printed


def test_the_guide_gives_what_it_says(followed):
    _, printed = followed
    assert "first wrong node: #5 depthwise/norm" in printed
    assert "[  PASSED  ] 2 tests" in printed


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("gcc -std=c99 dense_test.c", ""),
        pytest.param(
            "g++ -std=c++17 -Wall -Wextra -Werror kernels_test.cc -lgtest_main -lgtest",
            "of 10 elements are wrong; at ",
            marks=pytest.mark.heavy,
        ),
    ],
)
def test_a_gain_of_a_ten_thousandth_fails(followed, command, message):
    folder, _ = followed
    kernel = folder / "dense.h"
    kernel.write_text(kernel.read_text().replace("+= x[k]", "+= 1.0001f * x[k]"))
    subprocess.run([*command.split(), "-o", "faulty"], cwd=folder, check=True)
    done = subprocess.run([folder / "faulty"], capture_output=True, text=True)
    assert done.returncode == 1
    assert message in done.stdout
