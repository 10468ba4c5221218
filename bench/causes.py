"""Counts the planted faults whose cause `assay explain` names rightly, wrongly or not at all."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from environment import assay_report
from tables import print_table

RIGHT_PERCENT = 80
OUTCOMES = ("right", "none", "wrong")


@dataclass(frozen=True)
class Named:
    fault: str
    outcome: str
    description: str


def explain(fault: str, expected: str, label: str, *arguments: str | Path) -> Named:
    """`expected` is the kind of cause that was planted."""
    report = assay_report("explain", *arguments)
    diagnosis = report.get("diagnosis") or {}
    if not (cause := diagnosis.get("cause")):
        wrong = diagnosis.get("wrong_elements", 0)
        return Named(fault, "none", f"{label}: {report['verdict']}, {wrong} wrong elements")
    outcome = "right" if cause["kind"] == expected else "wrong"
    return Named(fault, outcome, f"{label}: {cause['text']}")


def report(named: list[Named]) -> bool:
    """Prints the results, and returns whether they meet the targets."""
    by_fault = Counter((one.fault, one.outcome) for one in named)
    total = Counter(one.outcome for one in named)
    names = sorted({one.fault for one in named})
    rows = [[name, *(by_fault[name, outcome] for outcome in OUTCOMES)] for name in names]
    rows.append(["all", *(total[outcome] for outcome in OUTCOMES)])
    print_table("Causes named", ["fault", *OUTCOMES], rows)
    for one in named:
        if one.outcome != "right":
            print("NO CAUSE" if one.outcome == "none" else "WRONG CAUSE", one.description)
    right = 100 * total["right"] / len(named)
    passed = right >= RIGHT_PERCENT and total["wrong"] == 0
    print(
        f"\n{'PASS' if passed else 'FAIL'}  {len(named)} faults: the right cause for "
        f"{right:.1f}%, a wrong one for {total['wrong']}"
    )
    return passed
