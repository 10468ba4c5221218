"""Runs every linter, and fails if any of them does. scripts/lint starts it in the checkout."""

import subprocess
import sys
from pathlib import Path

from clang_tidy import run_clang_tidy
from include_order import check_include_order


def files_under(folders: list[Path], *suffixes: str) -> list[Path]:
    return sorted(
        path for folder in folders for path in folder.rglob("*") if path.suffix in suffixes
    )


def passes(command: list[str], files: list[Path]) -> bool:
    return not files or subprocess.run([*command, *files], check=False).returncode == 0


def code_folders() -> list[Path]:
    """Leaves out builds, Python environments and whatever else a user keeps in the checkout."""
    built = [path.parent for path in Path().glob("*/CMakeLists.txt")]
    return sorted({*built, Path("bench"), Path("scripts"), Path("testdata")})


def main() -> int:
    folders = [Path(name) for name in sys.argv[1:]] or code_folders()
    for folder in folders:
        if folder.is_absolute() or not folder.is_dir():
            print(f"lint: {folder} is not a folder relative to the checkout", file=sys.stderr)
            return 2
    cpp = files_under(folders, ".cc", ".h")
    python = files_under(folders, ".py")
    typed = [path for path in python if path.parts[0] != "tests"]
    module = [sys.executable, "-m"]
    results = {
        "clang-format": passes(["clang-format", "--dry-run", "--Werror"], cpp),
        "include order": check_include_order(cpp),
        "ruff check": passes([*module, "ruff", "check", "--quiet"], python),
        "ruff format": passes([*module, "ruff", "format", "--diff", "--quiet"], python),
        "mypy": passes([*module, "mypy", "--no-error-summary"], typed),
        "clang-tidy": run_clang_tidy(cpp),
    }
    failed = [name for name, passed in results.items() if not passed]
    print(f"lint: failed {', '.join(failed)}" if failed else "lint: passed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
