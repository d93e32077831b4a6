"""Opening files and pipes as streams that are unpacked, decompressed and decoded."""

from __future__ import annotations

import codecs
import io
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import PurePath
from typing import IO, Any

import pyarrow as pa

from treecc.errors import TreeccError, option

_CHUNK_BYTES = 1 << 18
_SAMPLE_BYTES = 1 << 17
_SAMPLE_WORDS = 8  # many more would drown a few Chinese characters
_MIN_RIVAL_CONFIDENCE = 0.5  # as a share of the likeliest encoding's
_WESTERN = "Windows-1252"  # so much the commonest code page that it needs no clear lead
_COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zip")


class File:
    """The decompressed content of a file or pipe. A pipe can be read only once."""

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        suffixes = (suffix.lower() for suffix in reversed(PurePath(name).suffixes))
        self.name, self._stream = name, stream
        self.suffix = next((s for s in suffixes if s not in _COMPRESSED_SUFFIXES), "")
        self.encoding = "utf-8"  # until reading the text shows another
        self.is_pipe = not stream.seekable() or stream.tell() > 0
        self._after_head = self._decompressed()
        self.head = next(self._after_head, b"")

    def seekable(self) -> IO[bytes]:
        """Return the file itself, or else a copy in memory of what is piped or compressed."""
        if not self.is_pipe:
            self._stream.seek(0)
            if self._stream.read(len(self.head)) == self.head:
                self._stream.seek(0)
                return self._stream
        return io.BytesIO(b"".join(self._content()))

    def text(self, encoding: str | None, notes: list[str]) -> IO[str]:
        """Return the decoded text, with its line endings as they are."""
        return io.TextIOWrapper(self.utf_8(encoding, notes), "utf-8", newline="")

    def utf_8(self, encoding: str | None, notes: list[str]) -> IO[bytes]:
        """Return the text as valid UTF-8. Any other encoding is added to `notes` once it is met."""
        return _stream_of(self._transcoded(encoding, notes))

    def _transcoded(self, given: str | None, notes: list[str]) -> Iterator[bytes]:
        """Yield the text in UTF-8, from the `given` encoding or else the detected one."""
        chunks, encoding = self._content(), given
        while encoding is None:
            if not (chunk := next(chunks, b"")):
                return
            if chunk.isascii() and b"\0" not in chunk:  # says nothing about the encoding
                yield chunk
            else:
                chunk += next(chunks, b"")
                encoding = _detect_encoding(chunk, self.name)
                chunks = chain([chunk], chunks)
        try:
            "".encode(encoding)
        except LookupError:
            raise TreeccError(f"unknown encoding {encoding!r}") from None
        if codecs.lookup(encoding).name.startswith("utf-8"):
            yield from _valid_utf_8(chunks)
        else:
            self.encoding = codecs.lookup(encoding).name
            way_out = "" if given else f" If its text looks wrong, give {option('encoding')}."
            notes.append(f"Read as {encoding}.{way_out}")
            yield from map(str.encode, codecs.iterdecode(chunks, encoding))

    def _content(self) -> Iterator[bytes]:
        """Return the decompressed chunks from the start."""
        if self.is_pipe:
            return chain([self.head], self._after_head)
        self._stream.seek(0)
        return self._decompressed()

    def _decompressed(self) -> Iterator[bytes]:
        from xopen import xopen

        try:
            # Given a stream without a name, xopen goes by the content and not by the suffix.
            yield from _chunks_of(xopen(_stream_of(_chunks_of(self._stream)), "rb", threads=0))
        except Exception as error:  # each decompressor has its own class
            raise _unreadable(self.name, error) from None


@contextmanager
def open_file(path: str | IO[Any]) -> Iterator[File]:
    """Open a path, `-` or a file object."""
    name = path if isinstance(path, str) else str(getattr(path, "name", "the stream"))
    name = "standard input" if path == "-" else name
    with ExitStack() as stack:
        try:
            stream = _binary(path, stack)
        except (OSError, ValueError) as error:
            raise _unreadable(name, error) from None
        file = File(name, stream)
        yield _only_member(file, stack) if name.lower().endswith(".zip") else file


@contextmanager
def file_errors(name: str) -> Iterator[None]:
    """Turn what a damaged file raises into a TreeccError."""
    try:
        yield
    except UnicodeError as error:
        # Python calls every single-byte code page "charmap".
        encoding = getattr(error, "encoding", "valid").replace("charmap", "single-byte")
        raise TreeccError(
            f"{name!r} is not {encoding} text throughout; "
            f"name its encoding with {option('encoding')}"
        ) from None
    except (OSError, pa.ArrowException) as error:
        raise _unreadable(name, error) from None


def _unreadable(name: str, error: Exception) -> TreeccError:
    reason = "no such file" if isinstance(error, FileNotFoundError) else None
    return TreeccError(f"cannot read {name!r}: {reason or getattr(error, 'strerror', '') or error}")


def _binary(path: str | IO[Any], stack: ExitStack) -> IO[bytes]:
    """Return a binary stream for a path, `-` or a file object. `stack` closes what is opened."""
    if path == "-":
        return sys.stdin.buffer
    if isinstance(path, str):
        return stack.enter_context(open(path, "rb"))  # noqa: PTH123
    return io.BytesIO(path.read().encode()) if isinstance(path, io.TextIOBase) else path


def _only_member(file: File, stack: ExitStack) -> File:
    """Return the one file in a zip archive."""
    try:
        archive = stack.enter_context(zipfile.ZipFile(file.seekable()))
        members = [name for name in archive.namelist() if not re.match("__MACOSX/|.*/$", name)]
        if len(members) != 1:
            raise TreeccError(f"{file.name!r} holds {len(members)} files; unpack the one to read")
        return File(f"{file.name}/{members[0]}", stack.enter_context(archive.open(members[0])))
    except (OSError, zipfile.BadZipFile, RuntimeError) as error:  # the last is for a password
        raise _unreadable(file.name, error) from None


def _valid_utf_8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield the same bytes without a byte-order mark, raising an error if they are not UTF-8."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    for chunk in chain([next(chunks, b"").removeprefix(codecs.BOM_UTF8)], chunks):
        decoder.decode(chunk)
        if chunk:
            yield chunk
    decoder.decode(b"", final=True)


def _detect_encoding(content: bytes, name: str) -> str:
    """Return the encoding that chardet finds likeliest, unless that is in doubt."""
    import chardet

    sample = _sample(content)
    era = chardet.EncodingEra.MODERN_WEB  # or else Windows' curly quotes pass for Mac letters
    guesses = chardet.detect_all(sample, True, encoding_era=era, prefer_superset=True)
    min_confidence = guesses[0]["confidence"] * _MIN_RIVAL_CONFIDENCE
    likely = [g["encoding"] for g in guesses if g["encoding"] and g["confidence"] >= min_confidence]
    if not likely:
        raise TreeccError(
            f"{name!r} is not text in a known encoding; "
            f"give {option('encoding')} or {option('format')}"
        )
    return _unambiguous(likely, sample, name)


def _unambiguous(encodings: list[str], sample: bytes, name: str) -> str:
    """Return the first of the likely encodings. Refuse it if another reads a cell differently."""
    best = encodings[0]
    if sample.decode(best, "replace") == sample.decode(_WESTERN, "replace"):
        return _WESTERN
    western_first = sorted(encodings[1:], key=lambda encoding: encoding != _WESTERN)
    for rival in western_first:
        for cell in sample.split(b","):
            one, other = (cell.decode(each, "replace").strip() for each in (best, rival))
            if one != other:
                raise TreeccError(
                    f"the encoding of {name!r} is ambiguous: a cell is {one[:40]!r} with "
                    f"{option('encoding', best)} and {other[:40]!r} with "
                    f"{option('encoding', rival)}. Give the right one, or save the file as UTF-8"
                )
    return best


def _sample(content: bytes) -> bytes:
    """Return the distinct cells beyond ASCII, among a few words that hint at the language.

    The detector knows prose, and is misled by numbers and repetition.
    """
    if b"\0" in content:  # UTF-16 or UTF-32, where a comma is more than one byte
        return content[:_SAMPLE_BYTES]
    n_ascii = len(content) - len(content.lstrip(bytes(range(128))))
    start = max(0, n_ascii - _SAMPLE_BYTES // 2)
    cells = re.split(rb"[,;\t\r\n]", content[start : start + _SAMPLE_BYTES])
    if start + _SAMPLE_BYTES < len(content):
        cells.pop()  # it may end in the middle of a character
    cells = list(dict.fromkeys(cells))
    words = [cell for cell in cells if cell.isascii() and re.search(rb"[A-Za-z]", cell)]
    hints = set(words[:_SAMPLE_WORDS])
    return b",".join(cell for cell in cells if cell in hints or not cell.isascii()) + b"\n"


def _chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_CHUNK_BYTES), b"")


def _stream_of(chunks: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_ChunkReader(filter(None, chunks)))


class _ChunkReader(io.RawIOBase):
    """A binary stream that reads from an iterator of chunks."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._chunk = chunks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._chunk.readinto(buffer)
        if not size:
            self._chunk = io.BytesIO(next(self._chunks, b""))
            size = self._chunk.readinto(buffer)
        return size
