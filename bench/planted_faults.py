"""Plants one fault at a time in real models, and counts how many assay catches and blames.

Also counts false alarms on clean models, and shows what fixed tolerances do on the same cases.
Exits with 1 if under 98% are caught, under 95% are blamed on the right node, or a clean model
gets any verdict but "agrees". With --explain it counts the causes that `assay explain` names
instead, and exits with 1 if under 80% are right or any is wrong.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import causes
import faults
import fixed_tolerance
import models
import numpy as np
import onnx
from environment import AssayError, assay_report, require_binary, scratch_root
from fault_site import Subject
from ort_session import LEVELS, open_session
from tables import print_table

CAUGHT_PERCENT = 98
BLAMED_PERCENT = 95
# A kind can apply and yet change nothing, as edge padding does on an image with a black border.
ATTEMPTS_PER_FAULT = 25


@dataclass(frozen=True)
class Verdict:
    word: str
    blamed_tensors: Sequence[str] = ()
    detail: str = ""


@dataclass(frozen=True)
class Draw:
    kind: str
    seed: int
    fault: faults.Fault
    effect: float


@dataclass(frozen=True)
class Trial:
    model: str
    kind: str
    caught: bool
    blamed: bool
    fixed_alarms: list[bool]
    description: str


@dataclass(frozen=True)
class CleanResult:
    model: str
    runs: int
    false_alarms: list[str]
    fixed_alarms: list[bool]


def verify(model: models.Model, *options: str | Path) -> Verdict:
    try:
        report = assay_report("verify", model.path, "--inputs", model.inputs_path, *options)
    except AssayError as error:
        return Verdict("no report", detail=str(error))
    if first := report.get("first_wrong"):
        return Verdict(
            report["verdict"], first["tensors"], f"blames #{first['index']} {first['op']}"
        )
    return Verdict(report["verdict"], detail="blames no node")


class Drawer:
    """Draws faults that really change their node, keeping the kinds level as far as they apply."""

    def __init__(self, kinds: Sequence[str], seed: int) -> None:
        self._kinds = kinds
        self._rng = np.random.default_rng(seed)
        self._drawn: Counter[str] = Counter()
        self.without_effect = 0
        self.not_running = 0
        self.abandoned: list[str] = []

    def draw(self, name: str, subject: Subject, count: int) -> Iterator[Draw]:
        kinds = [kind for kind in self._kinds if faults.KINDS[kind].sites(subject)]
        drawn_here: Counter[str] = Counter()
        while kinds and drawn_here.total() < count:
            kind = min(kinds, key=lambda k: (drawn_here[k], self._drawn[k], self._rng.random()))
            if draw := self._draw_kind(kind, subject):
                drawn_here[kind] += 1
                self._drawn[kind] += 1
                yield draw
            else:
                kinds.remove(kind)
                self.abandoned.append(f"{kind} on {name}")

    def _draw_kind(self, kind: str, subject: Subject) -> Draw | None:
        for seed in self._rng.integers(10**6, size=ATTEMPTS_PER_FAULT).tolist():
            fault = faults.plant(faults.KINDS[kind], subject, seed)
            effect = faults.effect(fault)
            if effect is None:
                self.not_running += 1
            elif effect <= faults.SMALLEST_CHANGE:
                self.without_effect += 1
            else:
                return Draw(kind, seed, fault, effect)
        return None


def try_fault(model: models.Model, draw: Draw, path: Path) -> Trial:
    site = draw.fault.site
    onnx.save(draw.fault.model, path)
    verdict = verify(model, "--against", path)
    caught = verdict.word == "wrong"
    return Trial(
        model.name,
        draw.kind,
        caught,
        blamed=caught and site.tensor in verdict.blamed_tensors,
        fixed_alarms=fixed_tolerance.alarms(site.subject, draw.fault.model),
        description=f"--replay {model.name} {draw.kind} {draw.seed}: {site} changed by "
        f"{draw.effect:.1e}; {verdict.word}, {verdict.detail}",
    )


def save_with_new_names(subject: Subject, path: Path) -> None:
    """Renames every other inner tensor, as converters that keep only some names do."""
    renamed = set(subject.computed[::2]) - set(subject.outputs)
    model = onnx.ModelProto()
    model.CopyFrom(subject.model)
    del model.graph.value_info[:]
    for node in model.graph.node:
        for names in (node.input, node.output):
            names[:] = [f"renamed/{name}" if name in renamed else name for name in names]
    onnx.save(model, path)


def try_clean(model: models.Model, subject: Subject, path: Path) -> CleanResult:
    rewrites: dict[str, Callable[[], object]] = {
        "an unedited copy": lambda: shutil.copyfile(model.path, path),
        "a copy with renamed tensors": lambda: save_with_new_names(subject, path),
        "onnxruntime's basic rewrite": lambda: open_session(model.path, "basic", path),
        "onnxruntime's extended rewrite": lambda: open_session(model.path, "extended", path),
    }
    backends = [f"onnxruntime:level={level}" for level in LEVELS]
    verdicts = {f"on {backend}": verify(model, "--backend", backend) for backend in backends}
    for name, save in rewrites.items():
        save()
        verdicts[f"against {name}"] = verify(model, "--against", path)
    false_alarms = [
        f"{model.name} {case}: {verdict.word}, {verdict.detail}"
        for case, verdict in verdicts.items()
        if verdict.word != "agrees"
    ]
    fixed_alarms = fixed_tolerance.alarms(subject, subject.model)
    return CleanResult(model.name, len(verdicts), false_alarms, fixed_alarms)


def print_trials(heading: str, trials: list[Trial], group_of: Callable[[Trial], str]) -> None:
    def row(name: str, group: list[Trial]) -> list[object]:
        flags = ((trial.caught, trial.blamed, *trial.fixed_alarms) for trial in group)
        return [name, len(group), *map(sum, zip(*flags, strict=True))]

    names = sorted(set(map(group_of, trials)))
    print_table(
        f"Faults caught, by {heading}",
        [heading, "planted", "assay", "right node", *fixed_tolerance.CHECKS],
        [*(row(n, [t for t in trials if group_of(t) == n]) for n in names), row("all", trials)],
    )


def report(trials: list[Trial], clean: list[CleanResult], drawer: Drawer) -> bool:
    """Prints the results, and returns whether they meet the targets."""
    print_trials("kind", trials, lambda trial: trial.kind)
    print_trials("model", trials, lambda trial: trial.model)
    print_table(
        "False alarms on clean models",
        ["model", "assay", *fixed_tolerance.CHECKS],
        (
            [
                c.model,
                f"{len(c.false_alarms)} of {c.runs}",
                *(f"{a:d} of 1" for a in c.fixed_alarms),
            ]
            for c in clean
        ),
    )
    print(
        f"\nDraws redone: {drawer.without_effect} did not change their node, "
        f"{drawer.not_running} did not run."
    )
    for case in drawer.abandoned:
        print(f"Left out after {ATTEMPTS_PER_FAULT} redone draws: {case}")
    for trial in trials:
        if not trial.blamed:
            print("NOT BLAMED" if trial.caught else "MISSED", trial.description)
    false_alarms = [alarm for result in clean for alarm in result.false_alarms]
    for alarm in false_alarms:
        print("FALSE ALARM", alarm)
    caught = 100 * sum(trial.caught for trial in trials) / len(trials)
    blamed = 100 * sum(trial.blamed for trial in trials) / len(trials)
    passed = caught >= CAUGHT_PERCENT and blamed >= BLAMED_PERCENT and not false_alarms
    print(
        f"\n{'PASS' if passed else 'FAIL'}  {len(trials)} faults: {caught:.1f}% caught, "
        f"{blamed:.1f}% blamed on the right node, {len(false_alarms)} false alarms"
    )
    return passed


def measure(chosen: list[models.Model], kinds: list[str], count: int, seed: int) -> bool:
    drawer = Drawer(kinds, seed)
    trials, clean = [], []
    with tempfile.TemporaryDirectory(dir=scratch_root()) as scratch:
        candidate = Path(scratch) / "candidate.onnx"
        for position, model in enumerate(chosen):
            share = len(range(position, count, len(chosen)))
            print(f"{model.name}: clean runs and {share} faults", file=sys.stderr)
            subject = Subject(onnx.load(model.path), model.inputs())
            clean.append(try_clean(model, subject, candidate))
            for draw in drawer.draw(model.name, subject, share):
                trials.append(try_fault(model, draw, candidate))
    if not trials:
        sys.exit("no fault was planted: choose other --models or --kinds, or a larger --count")
    return report(trials, clean, drawer)


def measure_causes(chosen: list[models.Model], kinds: list[str], count: int, seed: int) -> bool:
    drawer = Drawer(kinds, seed)
    named = []
    with tempfile.TemporaryDirectory(dir=scratch_root()) as scratch:
        candidate = Path(scratch) / "candidate.onnx"
        for position, model in enumerate(chosen):
            subject = Subject(onnx.load(model.path), model.inputs())
            for draw in drawer.draw(model.name, subject, len(range(position, count, len(chosen)))):
                onnx.save(draw.fault.model, candidate)
                case = (model.path, "--inputs", model.inputs_path, "--against", candidate)
                label = f"--replay {model.name} {draw.kind} {draw.seed}: {draw.fault.site}"
                expected = faults.KINDS[draw.kind].cause
                named.append(causes.explain(draw.kind, expected, label, *case))
    if not named:
        sys.exit("no fault was planted: choose other --models or --kinds, or a larger --count")
    return causes.report(named)


def replay(model: models.Model, kind: str, seed: int) -> bool:
    """Tries one fault again, and keeps the faulty model for a closer look."""
    subject = Subject(onnx.load(model.path), model.inputs())
    if not faults.KINDS[kind].sites(subject):
        sys.exit(f"{kind} applies to no node of {model.name}")
    fault = faults.plant(faults.KINDS[kind], subject, seed)
    effect = faults.effect(fault)
    if effect is None:
        sys.exit("onnxruntime cannot run the model with this fault")
    path = scratch_root() / f"{model.name}-{kind}-{seed}.onnx"
    trial = try_fault(model, Draw(kind, seed, fault, effect), path)
    print(trial.description)
    print(f"next: assay verify {model.path} --inputs {model.inputs_path} --against {path}")
    return trial.blamed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    models.add_option(parser)
    kinds = list(faults.KINDS)
    parser.add_argument(
        "--kinds", nargs="+", choices=kinds, default=kinds, metavar="KIND", help=", ".join(kinds)
    )
    parser.add_argument("--count", type=int, default=120, help="faults in all (default 120)")
    parser.add_argument("--seed", type=int, default=0, help="picks the faults (default 0)")
    parser.add_argument(
        "--replay", nargs=3, metavar=("MODEL", "KIND", "SEED"), help="one fault of an earlier run"
    )
    parser.add_argument("--explain", action="store_true", help="count the causes that are named")
    options = parser.parse_args()
    require_binary()
    if not options.replay:
        chosen = models.available(options.models)
        job = measure_causes if options.explain else measure
        return 0 if job(chosen, options.kinds, options.count, options.seed) else 1
    name, kind, seed = options.replay
    if name not in models.NAMES or kind not in kinds or not seed.isdecimal():
        parser.error("--replay takes a model, a kind and a number, as a run prints them")
    found = models.available([name])
    return 0 if found and replay(found[0], kind, int(seed)) else 1


if __name__ == "__main__":
    sys.exit(main())
