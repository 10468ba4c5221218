"""A target keeps what it was sent. The link is a script that records its traffic."""

import numpy as np
import pytest
from onnx.helper import make_node
from onnx_models import bell, make_model, save_case
from target_models import toy_case, weighty_case

WEIGHTS = 256 * 256 * 4


class Link:
    def __init__(self, assay, folder, runner):
        self.assay, self.folder, self.runner = assay, folder, runner
        self.store = folder / "store"
        (folder / "link.sh").write_text(f'echo Welcome; tee {folder}/traffic | "$@"')

    def case(self, seed):
        if not self.runner:
            return weighty_case(self.folder, seed)
        # The toy has no constants, so its model is padded. The nodes lie after the padding.
        inputs = {"x": bell(3)}
        model = make_model([make_node("Relu", ["x"], ["y"])], inputs)
        model.doc_string = str(seed) * WEIGHTS
        return save_case(self.folder, model, inputs)

    def copies_sent(self, seed=0, **env):
        backend = ["--backend", f"exec:{self.runner}"] if self.runner else []
        via = ["--via", f"sh {self.folder}/link.sh"]
        env = {"ASSAY_STORE": str(self.store), **env}
        self.assay.report("verify", *self.case(seed), *backend, *via, env=env)
        return (self.folder / "traffic").stat().st_size // WEIGHTS


@pytest.fixture(params=["python", "c"])
def link(request, assay, tmp_path, toy_runner):
    return Link(assay, tmp_path, toy_runner if request.param == "c" else None)


def test_weights_cross_once_and_again_if_they_are_damaged(link):
    assert link.copies_sent() == 1
    assert link.copies_sent() == 0
    (entry,) = link.store.iterdir()
    damaged = np.fromfile(entry, np.uint8)
    damaged[WEIGHTS // 2] ^= 0x40
    damaged.tofile(entry)
    assert link.copies_sent() == 1


def test_the_store_is_bounded_and_drops_its_oldest_entry(link):
    link.store.mkdir()
    (link.store / "notes").write_text("not an entry")
    (link.store / ("a" * 32)).write_bytes(bytes(500_000))
    (link.store / ("b" * 32)).write_bytes(bytes(500_000))
    link.copies_sent(ASSAY_STORE_MB="1")
    names = {each.name for each in link.store.iterdir()}
    assert len(names) == 3
    assert {"notes", "b" * 32} < names


def test_a_store_that_cannot_be_written_costs_only_transfers(link):
    link.store.write_text("a file is in its place")
    assert link.copies_sent() >= 1


def test_a_runner_without_a_store_gets_whole_files(link):
    assert link.copies_sent(ASSAY_STORE_MB="0") >= 1
    assert b'"parts":' not in (link.folder / "traffic").read_bytes()


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo 'No route to host' >&2; exit 255", ["connection failed", "No route to host"]),
        ("echo 'Your password has expired'; sleep 60", ["timed out", "password has expired"]),
    ],
)
def test_a_dead_board_is_a_failure_that_names_the_link(assay, tmp_path, script, words):
    (tmp_path / "dead.sh").write_text(script)
    via = f"sh {tmp_path}/dead.sh"
    result = assay("verify", *toy_case(tmp_path), "--via", via, "--timeout", 1)
    assert result.returncode == 3
    assert all(each in result.stdout + result.stderr for each in [via, *words])
