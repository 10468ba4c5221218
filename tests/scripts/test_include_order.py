import runpy
from pathlib import Path

import pytest

LINTER = Path(__file__).parents[2] / "scripts" / "linters" / "include_order.py"


@pytest.mark.parametrize(
    ("included", "allowed"),
    [
        ('"first/a.h"', True),
        ('"second/deep/a.h"', True),
        ("<fmt/core.h>", True),
        ('"third/a.h"', False),
        ("<third/a.h>", False),
        ('"../third/a.h"', False),
        ('"tests/support/a.h"', False),
    ],
)
def test_a_folder_includes_only_folders_before_it(tmp_path, monkeypatch, included, allowed):
    monkeypatch.chdir(tmp_path)
    Path("CMakeLists.txt").write_text("set(ASSAY_FOLDERS first second third)\n")
    source = Path("second/file.cc")
    source.parent.mkdir()
    source.write_text(f"#include {included}\n")
    assert runpy.run_path(str(LINTER))["check_include_order"]([source]) == allowed
