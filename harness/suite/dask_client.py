"""Hands a suite's cases to a Dask cluster. See cluster.cc for the other end of its streams.

Functions travel to the workers by value, so a worker needs no Python package but Dask itself.
"""

import sys

sys.path[:] = [folder for folder in sys.path if folder]

import json  # noqa: E402
import os  # noqa: E402
import shutil  # noqa: E402
import subprocess  # noqa: E402
import tempfile  # noqa: E402
import threading  # noqa: E402
import time  # noqa: E402
import uuid  # noqa: E402
from pathlib import Path  # noqa: E402
from queue import Empty, SimpleQueue  # noqa: E402
from typing import Any  # noqa: E402
from urllib.parse import quote, unquote_to_bytes  # noqa: E402

try:
    import distributed
except ImportError:
    sys.exit(f"--scheduler needs Dask: {sys.executable} -m pip install distributed")

# How long cases wait while no worker could run them: time for one that was killed to come back.
PATIENCE_SECONDS = float(os.environ.get("ASSAY_WORKER_WAIT", 300))
IDLE_SECONDS = 10


class Server:
    """An `assay suite-worker` on a Dask worker. It ends once it has been idle for a while."""

    def __init__(self, program: str, arguments: list[str]) -> None:
        found = program if os.path.exists(program) else shutil.which("assay")
        if not found:
            raise RuntimeError(f"a worker has neither {program} nor assay on its PATH")
        self.process = subprocess.Popen(
            [found, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )
        self.timer = threading.Timer(0, self.close)

    def ask(self, line: str) -> str:
        assert self.process.stdin and self.process.stdout
        try:
            print(line, file=self.process.stdin, flush=True)
            if answer := self.process.stdout.readline():
                return str(answer.rstrip("\n"))
        except BrokenPipeError:
            pass
        raise RuntimeError(f"assay ended on a worker: {self.close()}")

    def close(self) -> str:
        return str(self.process.communicate()[1].strip())


def judge(run: str, setup: dict[str, Any], case: str, resource: str) -> tuple[str, bytes | None]:
    """Runs on a worker, and gives the result and the tensors that were kept."""
    idle = vars(distributed.get_worker()).setdefault("assay_servers", {})
    # A board may admit only one runner, so its cases share a server whatever their thread.
    key = (run, resource or threading.get_ident())
    server = idle.pop(key, None) or Server(setup["program"], setup["arguments"])
    server.timer.cancel()
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        kept = Path(folder, "tensors.h5")
        result = server.ask(quote(str(kept)) + "\t" + case.partition("\t")[2])
        tensors = kept.read_bytes() if kept.exists() else None

    def retire() -> None:
        if unused := idle.pop(key, None):
            unused.close()

    server.timer = threading.Timer(IDLE_SECONDS, retire)
    server.timer.daemon = True
    server.timer.start()
    if displaced := idle.pop(key, None):
        displaced.close()
    idle[key] = server
    return result, tensors


def answer(index: int, **fields: str) -> None:
    print(json.dumps({"index": index, **fields}), flush=True)


def deliver(index: int, case: str, future: Any) -> None:
    try:
        result, tensors = future.result()
    except distributed.KilledWorker:
        return answer(index, error="every Dask worker that was given this case died")
    except RuntimeError as error:
        return answer(index, error=str(error))
    if tensors is not None:
        path = Path(os.fsdecode(unquote_to_bytes(case.partition("\t")[0])))
        path.parent.mkdir(exist_ok=True)
        unfinished = path.with_name(f".assay-{index}.tmp")
        unfinished.write_bytes(tensors)
        unfinished.replace(path)
    return answer(index, result=result)


def resources_offered(client: Any) -> set[str]:
    """The empty name stands for any worker."""
    workers = client.scheduler_info(n_workers=-1)["workers"].values()
    return {name for worker in workers for name in ["", *worker["resources"]]}


def main() -> None:
    setup = json.loads(input())
    requests = [json.loads(input()) for _ in range(setup["cases"])]
    client: Any = distributed.Client(setup["address"])  # type: ignore[no-untyped-call]
    run = uuid.uuid4().hex
    pending = {}
    done: SimpleQueue[int] = SimpleQueue()
    for index, request in enumerate(requests):
        resource = request["resource"]
        pending[index] = client.submit(
            *(judge, run, setup, request["case"], resource),
            key=f"assay-{run}-{index}",
            resources={resource: 1} if resource else None,
            retries=1,
        )
        pending[index].add_done_callback(lambda _, index=index: done.put(index))

    missing_since: dict[str, float] = {}
    while pending:
        try:
            if (index := done.get(timeout=1)) in pending:
                deliver(index, requests[index]["case"], pending.pop(index))
            continue
        except Empty:
            missing = {requests[index]["resource"] for index in pending} - resources_offered(client)
        now = time.monotonic()
        missing_since = {resource: missing_since.get(resource, now) for resource in missing}
        for index in list(pending):
            resource = requests[index]["resource"]
            if now - missing_since.get(resource, now) > PATIENCE_SECONDS:
                if not resource:
                    sys.exit("the cluster has no workers")
                pending.pop(index).cancel()
                answer(index, error=f"no Dask worker has the resource '{resource}'")


if __name__ == "__main__":
    try:
        main()
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
