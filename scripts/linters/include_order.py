"""Checks that a folder includes only itself and the folders before it in CMakeLists.txt."""

import re
from pathlib import Path


def check_include_order(files: list[Path]) -> bool:
    order = re.findall(r"set\(ASSAY_FOLDERS ([^)]*)\)", Path("CMakeLists.txt").read_text())[
        0
    ].split()
    passed = True
    for path in files:
        folder = path.parts[0]
        if folder not in order:
            continue
        forbidden = {*order[order.index(folder) + 1 :], "tests", "bench", ".."}
        for number, line in enumerate(path.read_text().splitlines(), 1):
            included = re.match(r'\s*#\s*include\s*["<]([^/">]+)/', line)
            if included and included[1] in forbidden:
                print(f"{path}:{number}: {folder}/ may not include from {included[1]}/")
                passed = False
    return passed
