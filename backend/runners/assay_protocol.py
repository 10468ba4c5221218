"""The runner's side of docs/runner-protocol.md. It needs only the standard library."""

from __future__ import annotations

import ctypes
import json
import os
import shutil
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from io import BufferedReader
from typing import Any, NamedTuple, Protocol, Union, runtime_checkable

from assay_store import Store

MAGIC = b"ASSAY-RUNNER 1\n"
CHUNK_BYTES = 1 << 20
TRIM_BYTES = 32 << 20
MOST_THREADS = 1024


class Tensor(NamedTuple):
    type: str
    shape: Sequence[int]
    data: memoryview  # of bytes, as they travel


class Container(NamedTuple):
    type: str
    form: str  # "list", "optional_tensor" or "optional_list"
    items: Sequence[Value]


Value = Union[Tensor, Container]


class UsageError(Exception):
    """The user named an option or a value that does not exist."""


class RefusalError(Exception):
    """The runtime cannot do what was asked."""


class MissingPartsError(Exception):
    """Its arguments are the hashes that the store lacks."""


class Compilation:
    """What a load asks of a compiler, and what the compiler did. It is sent back even if the load
    fails."""

    def __init__(self, request: Mapping[str, Any]) -> None:
        asked = request.get("passes")
        self.shapes: dict[str, list[int]] = request.get("shapes", {})
        self.is_traced = asked is not None
        self.only: list[str] | None = (asked or {}).get("only")
        self.show: str = (asked or {}).get("show", "")
        self.passes: list[dict[str, Any]] = []
        self.digest = ""
        self.files: dict[str, bytes] = {}

    def allows(self, name: str) -> bool:
        return self.only is None or name in self.only

    def report(self, payload: deque[memoryview]) -> dict[str, Any]:
        if not self.is_traced and not self.files:
            return {}
        payload.extend(map(memoryview, self.files.values()))
        files = [{"name": name, "bytes": len(data)} for name, data in self.files.items()]
        return {"passes": self.passes, "digest": self.digest, "files": files}


class Adapter(Protocol):
    """One runtime. It is made from the options and the precision; any method may raise."""

    def describe(self) -> dict[str, Any]:
        """The name, version, formats and options, and the device and precision expected."""

    def load(self, path: str) -> dict[str, Any]:
        """Gives the device and precision. The model's files are removed on return."""

    def unload(self) -> None: ...

    def run(self, inputs: dict[str, Value], outputs: list[str]) -> dict[str, Value]:
        """`inputs` are in the model's order. An output may be left out."""

    def reset(self) -> None: ...


@runtime_checkable
class Compiler(Protocol):
    """An adapter whose passes can be listed and switched off has these in place of `load`."""

    def list_passes(self) -> list[dict[str, Any]]:
        """The name of each, and whether it is required."""

    def compile_and_load(self, path: str, compilation: Compilation) -> dict[str, Any]: ...


def check_choice(what: str, given: str, valid: Collection[str]) -> None:
    if given not in valid:
        raise UsageError(f"there is no {what} '{given}'; choose from {', '.join(valid)}")


def require_fp32(runtime: str, precision: str) -> None:
    if precision not in ("", "fp32"):
        raise RefusalError(f"{runtime} cannot compute in {precision}, only in fp32")


def parse_threads(text: str) -> int:
    if not text.isdecimal() or int(text) > MOST_THREADS:
        raise UsageError(
            f"threads must be from 1 to {MOST_THREADS}, or 0 for every core, not '{text}'"
        )
    return int(text)


def import_runtime(module: str, package: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise RefusalError(
            f"{sys.executable} cannot import {module} ({error})\n"
            f"install it with: {sys.executable} -m pip install {package}\n"
            "or name a Python that has it with --python"
        ) from error


def encode_strings(texts: Sequence[bytes]) -> memoryview:
    return memoryview(b"".join(len(text).to_bytes(4, "little") + text for text in texts))


def decode_strings(data: memoryview) -> list[bytes]:
    texts = []
    while data:
        end = 4 + int.from_bytes(data[:4], "little")
        texts.append(bytes(data[4:end]))
        data = data[end:]
    return texts


def describe_value(value: Value, payload: deque[memoryview]) -> dict[str, Any]:
    """Gives the header of `value`, and adds its bytes to `payload`."""
    if isinstance(value, Container):
        items = [describe_value(item, payload) for item in value.items]
        return {"type": value.type, "form": value.form, "items": items}
    payload.append(value.data)
    return {"type": value.type, "shape": list(value.shape), "bytes": value.data.nbytes}


def count_bytes(headers: Sequence[Mapping[str, Any]]) -> int:
    return sum(each.get("bytes", 0) + count_bytes(each.get("items", ())) for each in headers)


def trim_heap() -> None:
    """glibc keeps what a runtime frees: after a load, twice the model. The host needs it."""
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):
        libc.malloc_trim(0)


class Server:
    def __init__(self, requests: BufferedReader, make_adapter: Callable[..., Adapter]) -> None:
        self.requests = requests
        self.make_adapter = make_adapter
        self.adapter: Adapter
        self.compilation: Compilation  # of the request in hand
        self.loaded = False
        self.loads = 0
        self.folder = ""
        self.store = Store()
        self.missing: list[str] = []  # hashes, of the load in hand
        self.unread = 0  # bytes of the request in hand
        self.payload: deque[memoryview] = deque()  # of the reply

    def answer(self, request: dict[str, Any]) -> deque[memoryview]:
        self.unread = count_bytes(request.get("files", []) + request.get("inputs", []))
        self.payload = deque()
        self.compilation = Compilation(request)
        handlers = {
            "hello": self.hello,
            "passes": self.passes,
            "load": self.load,
            "run": self.run,
            "reset": self.reset,
        }
        try:
            if request["request"] not in handlers:
                raise RefusalError(f"this runner has no request '{request['request']}'")
            reply = {"status": "ok", **handlers[request["request"]](request)}
        except MissingPartsError as error:
            reply = {"status": "refused", "error": "parts are missing", "missing": error.args}
        except Exception as error:
            status = "usage" if isinstance(error, UsageError) else "refused"
            reply = {"status": status, "error": str(error) or type(error).__name__}
            self.payload.clear()
        reply.update(self.compilation.report(self.payload))
        while self.unread:
            self.read(min(self.unread, CHUNK_BYTES))
        self.payload.appendleft(memoryview(json.dumps(reply).encode() + b"\n"))
        return self.payload

    def read_into(self, buffer: memoryview) -> memoryview:
        if self.requests.readinto(buffer) != len(buffer):
            sys.exit("the host hung up in the middle of a request")
        self.unread -= len(buffer)
        return buffer

    def read(self, size: int) -> memoryview:
        return self.read_into(memoryview(bytearray(size)))

    def read_value(self, header: Mapping[str, Any]) -> Value:
        if "items" in header:
            items = [self.read_value(item) for item in header["items"]]
            return Container(header["type"], header["form"], items)
        return Tensor(header["type"], header["shape"], self.read(header["bytes"]))

    @contextmanager
    def model_folder(self) -> Iterator[str]:
        """Making and removing a folder costs as much as a small model does, so one is emptied and
        renamed. Each model has a path of its own, since runtimes cache by path."""
        self.loads += 1
        old = self.folder or tempfile.mkdtemp(prefix="model-", suffix=".0")
        self.folder = f"{os.path.splitext(old)[0]}.{self.loads}"
        os.rename(old, self.folder)
        try:
            yield self.folder
        finally:
            for entry in list(os.scandir(self.folder)):
                (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)

    def read_file(self, header: Mapping[str, Any], folder: str) -> str:
        """Spools it to disk, so that the runtime's copy of a model is the only one in memory."""
        path = os.path.join(folder, header["name"])
        if not os.path.normpath(path).startswith(os.path.join(os.path.normpath(folder), "")):
            raise RefusalError(f"the file '{header['name']}' is not inside the model's folder")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        chunk = memoryview(bytearray(min(header["bytes"], CHUNK_BYTES)))
        with open(path, "w+b") as file:
            for part in header.get("parts", [header]):
                for done in range(0, part["bytes"], CHUNK_BYTES):
                    file.write(self.read_into(chunk[: min(part["bytes"] - done, CHUNK_BYTES)]))
                if "hash" not in part:
                    continue
                if part["bytes"]:
                    self.store.put(part["hash"], part["size"], file)
                elif not self.store.get(part["hash"], part["size"], file):
                    self.missing.append(part["hash"])
        return path

    def hello(self, request: dict[str, Any]) -> dict[str, Any]:
        self.adapter = self.make_adapter(request["options"], request["precision"])
        return {
            **self.adapter.describe(),
            "has_passes": isinstance(self.adapter, Compiler),
            "has_store": self.store.limit > 0,
        }

    def passes(self, request: dict[str, Any]) -> dict[str, Any]:
        return {"passes": self.adapter.list_passes() if isinstance(self.adapter, Compiler) else []}

    def load(self, request: dict[str, Any]) -> dict[str, Any]:
        self.loaded = False
        self.adapter.unload()
        self.missing = []
        with self.model_folder() as folder:
            paths = [self.read_file(header, folder) for header in request["files"]]
            if self.missing:
                raise MissingPartsError(*self.missing)
            is_large = sum(map(os.path.getsize, paths)) >= TRIM_BYTES
            if isinstance(self.adapter, Compiler):
                reply = self.adapter.compile_and_load(paths[0], self.compilation)
            else:
                reply = self.adapter.load(paths[0])
        if is_large:
            trim_heap()
        self.loaded = True
        return reply

    def run(self, request: dict[str, Any]) -> dict[str, Any]:
        if not self.loaded:
            raise RefusalError("no model is loaded")
        inputs = {
            each["name"]: self.read_value(each) for each in request["inputs"] if "type" in each
        }
        values = self.adapter.run(inputs, request["outputs"])
        return {
            "outputs": [
                {"name": name, **describe_value(values[name], self.payload)}
                if name in values
                else {"name": name}
                for name in request["outputs"]
            ]
        }

    def reset(self, request: dict[str, Any]) -> dict[str, Any]:
        if self.loaded:
            self.adapter.reset()
        return {}


def write_all(descriptor: int, pieces: deque[memoryview]) -> None:
    """Empties `pieces`, so that each tensor is freed as soon as it has been sent."""
    freed = 0
    while pieces:
        if freed >= TRIM_BYTES:
            trim_heap()
            freed = 0
        piece = pieces.popleft()
        freed += len(piece)
        while piece:
            piece = piece[os.write(descriptor, piece) :]


def serve(requests: BufferedReader, replies: int, make_adapter: Callable[..., Adapter]) -> None:
    """Answers requests until the host closes them."""
    os.write(replies, MAGIC)
    server = Server(requests, make_adapter)
    for line in requests:
        reply = server.answer(json.loads(line))
        sys.stdout.flush()
        write_all(replies, reply)
    if server.folder:
        os.rmdir(server.folder)
