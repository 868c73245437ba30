"""Opens a path as bytes or lines: decompression, decoding and their error messages."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, Literal

from re3sum.corpus.layout import STANDARD_INPUT
from re3sum.errors import InputError

MAX_LINE_CHARACTERS = 256_000_000  # Generous, because a JSON file is often one line.
# Decompressed data may exceed MIN_EXPANSION_LIMIT bytes only up to this multiple of its compressed size.
MAX_EXPANSION_RATIO = 100
MIN_EXPANSION_LIMIT = 32_000_000
_PRESCAN_BYTES = 1 << 19  # Of compressed input.
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_MISDECODED_BOMS = tuple(codecs.BOM_UTF8.decode(codec) for codec in ("cp1250", "cp1251", "cp1252"))
_FORMAT_ALIASES = {"ndjson": "jsonl", "jsonlines": "jsonl", "tab": "tsv", "pq": "parquet", "xlsm": "xlsx"}


def get_display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def split_compression(path: Path) -> tuple[Path, str]:
    """(`a.csv`, ".gz") for `a.csv.gz`; the compression is "" when there is none."""
    suffix = path.suffix.lower()
    return (path.with_suffix(""), suffix) if suffix in COMPRESSIONS else (path, "")


def get_format_name(path: Path) -> str:
    """The format that a file name implies: "csv" for `a.CSV.gz`."""
    extension = split_compression(path)[0].suffix.lower().removeprefix(".")
    return _FORMAT_ALIASES.get(extension, extension)


def wrap_compression(
    file: IO[bytes], compression: str, mode: Literal["rb", "wb"]
) -> AbstractContextManager[Any]:
    """Wrap `file` in any compression but zip, which has members."""
    if compression == ".gz":
        return gzip.GzipFile("", mode, 6, file, mtime=0)  # No name or time, so equal rows give equal bytes.
    if compression == ".bz2":
        return bz2.open(file, mode)
    if compression == ".xz":
        return lzma.open(file, mode)
    if compression == ".zst":
        import pyarrow as pa

        return (pa.CompressedInputStream if mode == "rb" else pa.CompressedOutputStream)(file, "zstd")
    return nullcontext(file)


def validate_expansion(expanded_size: int, compressed_size: int, name: str) -> None:
    if expanded_size > max(MIN_EXPANSION_LIMIT, MAX_EXPANSION_RATIO * compressed_size):
        raise InputError(
            f"{name} expands past the limit of {MAX_EXPANSION_RATIO} times its compressed size. "
            "If that is expected, decompress it, or save it as uncompressed CSV or JSON Lines."
        )


class _ExpansionLimiter(io.RawIOBase):
    """`stream`, which decompresses `file`, with `validate_expansion` applied after each read."""

    def __init__(self, stream: Any, file: IO[bytes], name: str) -> None:
        self._stream, self._file, self._name = stream, file, name
        self._expanded_size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._expanded_size += len(data)
        validate_expansion(self._expanded_size, self._file.tell(), self._name)
        return len(data)


def _prescan_expansion(path: Path, compression: str) -> None:
    """Decompress the start of `path` and discard it: parsing up to the limit would take far longer."""
    with path.open("rb") as file, wrap_compression(file, compression, "rb") as stream:
        limiter = _ExpansionLimiter(stream, file, str(path))
        while file.tell() < _PRESCAN_BYTES and limiter.read(1 << 18):
            pass


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """The decompressed content of `path`, and the format that its extension implies."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(_open_standard_input() if path == STANDARD_INPUT else path.open("rb"))
            compression = split_compression(path)[1]
            if compression == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(file))
                member = _get_only_member(archive, path)
                validate_expansion(member.file_size, member.compress_size, str(path))
                yield stack.enter_context(archive.open(member)), get_format_name(Path(member.filename))
                return
            stream = stack.enter_context(wrap_compression(file, compression, "rb"))
            if compression and file.seekable():
                _prescan_expansion(path, compression)
                stream = stack.enter_context(io.BufferedReader(_ExpansionLimiter(stream, file, str(path))))
            yield stream, get_format_name(path)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(
            f"Cannot read {get_display_name(path)}: {getattr(error, 'strerror', None) or error}. "
            "Check that the file is readable, complete, and in the format that its extension implies."
        ) from None


def _open_standard_input() -> AbstractContextManager[IO[bytes]]:
    try:
        # Python aborts at exit if a thread is still waiting on sys.stdin's own buffer.
        return open(sys.stdin.fileno(), "rb", closefd=False)
    except io.UnsupportedOperation:
        return nullcontext(sys.stdin.buffer)


def _get_only_member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    # macOS adds a hidden companion for each file that it zips.
    members = [m for m in archive.infolist() if not m.is_dir() and not Path(m.filename).name.startswith(".")]
    if len(members) != 1:
        raise InputError(f"{path} holds {len(members)} files, not one. Unzip it and name the files to read.")
    if members[0].flag_bits & 1:
        raise InputError(f"{path} is protected by a password. Unzip it first.")
    return members[0]


def decode_lines(file: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    """Lines with their endings. Only LF, CRLF and CR end a line: U+2028 and a form feed do not."""
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        text = io.TextIOWrapper(file, codec, newline="")
    except LookupError:
        raise InputError(
            f"data.encoding={encoding} is not an encoding. Use a name such as utf-8, cp1252 or utf-16."
        ) from None
    remedy = (
        "Save the file as UTF-8, or name its encoding: --set data.encoding=utf-16 for Excel's "
        '"Unicode Text", or data.encoding=cp1252 for its Western "CSV".'
    )
    line_number = 1
    try:
        while line := text.readline(MAX_LINE_CHARACTERS):
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{name}, line {line_number}: the line reaches the limit of {MAX_LINE_CHARACTERS:,} "
                    "characters. Save the data with one row a line."
                )
            if line_number == 1 and "\0" in line:
                raise InputError(f"{name}, line 1: NUL bytes show that this is not {encoding} text. {remedy}")
            if line_number == 1 and line.startswith(_MISDECODED_BOMS):
                raise InputError(
                    f"{name}, line 1: the byte-order mark shows that this is not {encoding} text. "
                    "Use --set data.encoding=utf-8, or save the file in the archive's encoding."
                )
            yield line
            line_number += 1
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line_number += error.object[: error.start].count(b"\n")  # The decoder reads ahead by a block.
        raise InputError(f"{name}, line {line_number}: the bytes are not {encoding} text. {remedy}") from None
    finally:
        text.close()


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    with open_bytes(path) as (file, _):
        yield from decode_lines(file, get_display_name(path), encoding)
