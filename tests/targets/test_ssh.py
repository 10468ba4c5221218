"""A real sshd, started here on the loopback address with keys of its own."""

import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from target_models import compile_runner, toy_case, weighty_case

pytestmark = pytest.mark.heavy


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [each for child in children for each in [int(child), *descendants(child)]]


class Board:
    def __init__(self, sshd, folder):
        for key in ("host", "user"):
            subprocess.run(
                ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True
            )
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.store = folder / "store"
        (folder / "banner").write_text("Authorized use only\n")
        (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
        (folder / "sshd").write_text(f"""
            ListenAddress 127.0.0.1:{port}
            HostKey {folder}/host
            AuthorizedKeysFile {folder}/user.pub
            AuthenticationMethods publickey
            Banner {folder}/banner
            PidFile none
            StrictModes no
            SetEnv ASSAY_STORE={self.store}
            ForceCommand echo Welcome to the board; eval "$SSH_ORIGINAL_COMMAND"
        """)
        (folder / "ssh").write_text(f"""
            HostName 127.0.0.1
            Port {port}
            IdentityFile {folder}/user
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile {folder}/known
            BatchMode yes
        """)
        self.via = shlex.join(["ssh", "-T", "-F", str(folder / "ssh"), "127.0.0.1"])
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # as root, sshd confines itself there
        log = folder / "log"
        self.server = subprocess.Popen([sshd, "-D", "-f", folder / "sshd", "-E", log])
        wait_for(lambda: self.server.poll() is not None or log.exists() and log.stat().st_size)
        assert "Server listening" in log.read_text()

    def kill(self, with_listener=True):
        """Its connections, and all that was started through them."""
        if self.server.poll() is not None:
            return
        for pid in descendants(self.server.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if with_listener:
            self.server.kill()
            self.server.wait()


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    """Only unpacked: installing the package would open the machine's own port 22."""
    folder = tmp_path_factory.mktemp("sshd")
    subprocess.run(["apt-get", "-qq", "download", "openssh-server"], cwd=folder, check=True)
    subprocess.run(["dpkg-deb", "-x", *folder.glob("*.deb"), folder], check=True)
    if os.geteuid() == 0 and subprocess.run(["id", "sshd"], capture_output=True).returncode != 0:
        pytest.skip("as root, sshd needs a user named sshd: run the tests as another user")
    return folder / "usr" / "sbin" / "sshd"


@pytest.fixture
def board(sshd, tmp_path_factory):
    started = Board(sshd, tmp_path_factory.mktemp("board"))
    yield started
    started.kill()


@pytest.fixture
def stalling(template, tmp_path):
    """A runner that stalls in its first run ever, and the file that says that it has."""
    mark = tmp_path / "stalled"
    start = "  size_t room = input_count;"
    stall = f'if (mkdir("{mark}", 0700) == 0) sleep(600);'
    runner = compile_runner(template.replace(start, stall + "\n" + start), tmp_path / "runner")
    return f"exec:{runner}", mark


def test_a_model_verifies_and_is_kept(assay, board, tmp_path):
    assay.report("verify", *weighty_case(tmp_path), "--via", board.via, "--python", sys.executable)
    assert len(list(board.store.iterdir())) == 1


def test_the_template_passes_its_checks(assay, board, toy_runner):
    assay.report("backends", "--test", f"exec:{toy_runner}", "--via", board.via)


def test_a_server_killed_in_a_case_is_a_failure(assay, board, stalling, tmp_path):
    backend, mark = stalling
    command = ["verify", *toy_case(tmp_path), "--backend", backend, "--via", board.via]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(assay, *command)
        wait_for(mark.exists)
        board.kill()
        result = running.result()
    assert result.returncode == 3
    assert "while running the model" in result.stdout + result.stderr
    assert "was lost" in result.stdout + result.stderr


def test_a_suite_goes_on_after_a_dropped_connection(assay, board, stalling, tmp_path):
    backend, mark = stalling
    for name in "abc":
        (tmp_path / "models" / name).mkdir(parents=True)
        toy_case(tmp_path / "models" / name)
    command = ["suite", tmp_path / "models", "--backend", backend, "--via", board.via]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(assay.report, *command, "--jobs", 1, "-o", tmp_path / "out", status=3)
        wait_for(mark.exists)
        board.kill(with_listener=False)
        cases = running.result()["cases"]
    assert sorted(each["verdict"] for each in cases) == ["agrees", "agrees", "failed"]
