"""Runs the `console` blocks of a page of the manual."""

import re
import shlex
import subprocess
import sys

from conftest import ROOT


def run_guide(assay, page, folder, heading=""):
    """Each command under `heading` must print what the page shows, where `...` is any text."""
    text = (ROOT / "docs" / page).read_text()
    if heading:
        text = text[text.index(heading) :].split("\n## ")[0]
    blocks = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL))
    steps = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", blocks, re.MULTILINE)
    assert steps
    programs = {"assay": assay.binary, "python3": sys.executable}
    prelude = "".join(f'{k}() {{ {shlex.quote(str(v))} "$@"; }}\n' for k, v in programs.items())
    for command, shown in steps:
        done = subprocess.run(
            ["sh", "-c", prelude + command],
            cwd=folder,
            env=assay.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        pattern = ".*".join(map(re.escape, re.split(r"^\.\.\.\n|\.\.\.", shown, flags=re.M)))
        assert re.fullmatch(pattern, done.stdout, re.DOTALL), f"{command}\n{done.stdout}"
