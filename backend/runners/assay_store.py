"""Parts of models, kept on a target by hash so that they cross a slow link once.

An entry is the part and then its CRC-32. Whatever fails here only costs another transfer.
"""

from __future__ import annotations

import os
import re
import shutil
from binascii import crc32
from contextlib import suppress
from typing import BinaryIO

CHUNK_BYTES = 1 << 20
HASH = "[0-9a-f]{32}"


def copy_and_sum(source: BinaryIO, destination: BinaryIO, size: int) -> bytes:
    checksum = 0
    for done in range(0, size, CHUNK_BYTES):
        chunk = source.read(min(size - done, CHUNK_BYTES))
        checksum = crc32(chunk, checksum)
        destination.write(chunk)
    return checksum.to_bytes(4, "little")


class Store:
    def __init__(self) -> None:
        self.folder = os.environ.get("ASSAY_STORE") or os.path.expanduser("~/.cache/assay/store")
        self.limit = int(os.environ.get("ASSAY_STORE_MB", "1024")) << 20

    def get(self, name: str, size: int, destination: BinaryIO) -> bool:
        """Appends the part. If it is absent or damaged, what was appended is of no use."""
        if not re.fullmatch(HASH, name):
            return False
        with suppress(OSError), open(os.path.join(self.folder, name), "rb") as entry:
            if copy_and_sum(entry, destination, size) == entry.read():
                with suppress(OSError):
                    os.utime(entry.fileno())
                return True
        return False

    def put(self, name: str, size: int, source: BinaryIO) -> None:
        """Keeps the last `size` bytes before the position in `source`, which does not move."""
        if not re.fullmatch(HASH, name):
            return
        path = os.path.join(self.folder, name)
        temporary = f"{path}.{os.getpid()}"
        end = source.tell()
        with suppress(OSError):
            os.makedirs(self.folder, 0o700, exist_ok=True)
            if self.make_room(size + 4):
                source.seek(end - size)
                with open(temporary, "wb") as entry:
                    entry.write(copy_and_sum(source, entry, size))
                os.replace(temporary, path)
        with suppress(OSError):
            os.unlink(temporary)
        source.seek(end)

    def make_room(self, size: int) -> bool:
        """Removes the entries that were used longest ago, until `size` more fits the limit and
        leaves half of the space that would be free without the store."""
        entries = [
            (each.stat().st_mtime_ns, each.stat().st_size, each.path)
            for each in os.scandir(self.folder)
            if re.fullmatch(HASH + r"(\.\d+)?", each.name)
        ]
        total = sum(held for _, held, _ in entries)
        room = min(self.limit, (total + shutil.disk_usage(self.folder).free) // 2)
        if size > room:
            return False
        for _, held, path in sorted(entries):
            if total + size <= room:
                break
            os.unlink(path)
            total -= held
        return True
