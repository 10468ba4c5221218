"""Cleans up after a runner on another machine, where the host can neither kill it nor see why it
died."""

import os
import select
import shutil
import signal
import sys
import tempfile


def continue_in_guarded_child(requests: int) -> None:
    """Returns in a child. The parent kills it if the host hangs up, then removes its files."""
    folder = tempfile.mkdtemp(prefix="assay-")
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    child_ended, held_by_child = os.pipe()
    child = os.fork()
    if child == 0:
        os.close(child_ended)
        return
    os.close(held_by_child)
    signal.signal(signal.SIGHUP, signal.SIG_IGN)

    hangups = select.poll()
    hangups.register(requests, select.POLLRDHUP)
    hangups.register(child_ended, select.POLLHUP)
    if requests in dict(hangups.poll()):
        os.kill(child, signal.SIGKILL)
    _, status = os.waitpid(child, 0)
    shutil.rmtree(folder, ignore_errors=True)
    # ssh passes on an exit status, but not a signal.
    sys.exit(128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))
