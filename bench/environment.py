"""Where the benchmarks find assay and their files, and how they call it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parent.parent
CACHE = CHECKOUT / ".cache"
SHARED = Path(os.environ.get("ASSAY_SHARED", CHECKOUT.parent / "shared"))
BINARY = Path(os.environ.get("ASSAY_BINARY", CHECKOUT / "build" / "assay"))

# assay and its peers use this interpreter, so all of them run the same onnxruntime.
CHILD_ENVIRONMENT = {
    **os.environ,
    "ASSAY_PYTHON": sys.executable,
    "ORT_DISABLE_TELEMETRY": "1",
    "POLYGRAPHY_AUTOINSTALL_DEPS": "0",
}


class AssayError(RuntimeError):
    """assay ended without a report."""


def require_binary() -> None:
    if not BINARY.is_file():
        sys.exit(f"{BINARY} does not exist: build it with scripts/assay, or set ASSAY_BINARY")


def scratch_root() -> Path:
    """Where large temporary files go: the system's folder may be held in memory."""
    CACHE.mkdir(exist_ok=True)
    return CACHE


def assay_report(*arguments: str | Path) -> dict[str, Any]:
    """Runs assay and returns its JSON report, whatever the verdict."""
    command = [str(part) for part in (BINARY, *arguments, "--json", "-")]
    done = subprocess.run(
        command, env=CHILD_ENVIRONMENT, capture_output=True, text=True, check=False
    )
    bad_usage = 2
    if done.returncode < 0 or done.returncode == bad_usage or not done.stdout:
        raise AssayError(f"assay exited with {done.returncode}: {done.stderr.strip()}")
    report: dict[str, Any] = json.loads(done.stdout)
    return report
