"""Files as streams of bytes and of text."""

from __future__ import annotations

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import PurePath
from typing import IO, Any

import pyarrow as pa

from treecc.errors import TreeccError

_BLOCK_BYTES = 1 << 16
_PIPE_HEAD_BYTES = 1 << 20
# Offered every code page, the detector mistakes a table's few accents for one of the rare ones.
_DETECTED = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "gb18030",
)
_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(_Kept(stream), "zstd"),
}
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


class _Kept(io.RawIOBase):
    """A stream that stays open when its reader closes, and can start with bytes already read."""

    def __init__(self, stream: IO[bytes], head: bytes = b"") -> None:
        self._stream, self._head = stream, io.BytesIO(head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._stream.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@dataclass
class File:
    """The decompressed bytes of a file or pipe."""

    name: str
    suffix: str  # in lower case, without that of the compression
    head: bytes
    from_start: Callable[[], IO[bytes]]
    is_pipe: bool  # if so, `from_start` works only once

    def seekable(self) -> IO[bytes]:
        stream = self.from_start()
        return stream if stream.seekable() else io.BytesIO(stream.read())

    def text(self, encoding: str | None, notes: list[str]) -> IO[str]:
        encoding = encoding or self._detected_encoding(notes)
        try:
            is_utf_8 = codecs.lookup(encoding).name == "utf-8"
            return io.TextIOWrapper(
                self.from_start(), "utf-8-sig" if is_utf_8 else encoding, newline=""
            )
        except LookupError:
            raise TreeccError(f"unknown encoding {encoding!r}") from None

    def _detected_encoding(self, notes: list[str]) -> str:
        if not (sample := self._telling_bytes()):
            return "utf-8"
        import chardet

        encoding = chardet.detect(sample, include_encodings=_DETECTED)["encoding"]
        if encoding is None:
            raise TreeccError(
                f"{self.name!r} is not text in a known encoding; give --encoding or --format"
            )
        if not encoding.lower().startswith("utf"):
            notes.append(f"Read as {encoding}. If its text looks wrong, give --encoding.")
        return encoding

    def _telling_bytes(self) -> bytes:
        """The part of the file that shows its encoding: from the first byte beyond ASCII."""
        stream = io.BytesIO(self.head) if self.is_pipe else self.from_start()
        while block := stream.read(_BLOCK_BYTES):
            if not block.isascii() or b"\0" in block:
                return block + stream.read(_BLOCK_BYTES)
        return b""


@contextmanager
def open_file(path: str | IO[Any]) -> Iterator[File]:
    """Open a path, `-` or a file object. Whatever goes wrong in reading it is a TreeccError."""
    name = path if isinstance(path, str) else str(getattr(path, "name", "the stream"))
    name = "standard input" if path == "-" else name
    with ExitStack() as stack:
        try:
            stream = _binary(path, stack)
        except (OSError, ValueError) as error:
            reason = "no such file" if isinstance(error, FileNotFoundError) else _reason(error)
            raise TreeccError(f"cannot read {name!r}: {reason}") from None
        with reading_errors(name):
            file = _unpacked(_file(name, stream), stack)
        yield file


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        # Python calls every single-byte code page "charmap".
        encoding = getattr(error, "encoding", "valid").replace("charmap", "single-byte")
        raise TreeccError(
            f"{name!r} is not {encoding} text throughout; name its encoding with --encoding"
        ) from None
    except _DAMAGE as error:
        raise TreeccError(f"cannot read {name!r}: {_reason(error)}") from None


def _reason(error: Exception) -> object:
    return getattr(error, "strerror", None) or error


def _binary(path: str | IO[Any], stack: ExitStack) -> IO[bytes]:
    if path == "-":
        return sys.stdin.buffer
    if isinstance(path, str):
        return stack.enter_context(open(path, "rb"))  # noqa: PTH123
    return io.BytesIO(path.read().encode()) if isinstance(path, io.TextIOBase) else path


def _file(name: str, stream: IO[bytes]) -> File:
    suffixes = [suffix.lower() for suffix in PurePath(name).suffixes]
    suffix = next((s for s in reversed(suffixes) if s not in _COMPRESSED_SUFFIXES), "")
    if not stream.seekable():
        head = stream.read(_PIPE_HEAD_BYTES)
        return File(name, suffix, head, lambda: io.BufferedReader(_Kept(stream, head)), True)
    start = stream.tell()

    def from_start() -> IO[bytes]:
        stream.seek(start)
        return io.BufferedReader(_Seekable(stream))

    return File(name, suffix, stream.read(_BLOCK_BYTES), from_start, False)


class _Seekable(_Kept):
    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._stream.seek(offset, whence)


def _unpacked(file: File, stack: ExitStack) -> File:
    if file.name.lower().endswith(".zip"):
        archive = stack.enter_context(zipfile.ZipFile(file.seekable()))
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        if len(members) != 1:
            raise TreeccError(f"{file.name!r} holds {len(members)} files; unpack the one to read")
        try:
            member = stack.enter_context(archive.open(members[0]))
        except (RuntimeError, NotImplementedError) as error:  # a password, or a rare method
            raise TreeccError(f"cannot read {file.name!r}: {error}") from None
        return _file(f"{file.name}/{members[0].filename}", member)
    for signature, decompress in _DECOMPRESSORS.items():
        if re.match(signature, file.head):
            return _decompressed(file, decompress)
    return file


def _decompressed(file: File, decompress: Callable[[Any], Any]) -> File:
    def from_start() -> IO[bytes]:
        return io.BufferedReader(_Kept(decompress(file.from_start())))

    once = _file(file.name, from_start())
    return once if file.is_pipe else File(once.name, once.suffix, once.head, from_start, False)
