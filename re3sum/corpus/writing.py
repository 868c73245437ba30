"""Writing rows to standard output, or to a file that appears only when it is complete."""

import os
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from re3sum.atomic_io import open_atomic
from re3sum.corpus.encoders import Delimited, Encoder, JsonLines, JsonList, PlainLines, Rows
from re3sum.corpus.layout import STANDARD_INPUT
from re3sum.corpus.streams import get_format_name, split_compression, wrap_compression
from re3sum.errors import InputError

FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "xlsx", "txt")


class Writer:
    def __init__(self, encoder: Encoder, name: str, is_stream: bool) -> None:
        self._encoder = encoder
        self._name = name
        self._is_stream = is_stream

    def write(self, rows: Rows) -> None:
        with translate_write_errors(self._name):
            if rows:
                self._encoder.write(rows)
            if self._is_stream:
                self._encoder.stream.flush()


def open_writer(path: Path | None, format: str | None = None) -> AbstractContextManager[Writer]:
    """`format`, one of FORMATS, defaults to the extension, or JSON Lines on standard output (None)."""
    path = None if path == Path("-") else path
    format = format or ("jsonl" if path is None else get_format_name(path))
    if format not in FORMATS:
        raise InputError(
            f"Cannot write {path or 'standard output'} as {format or 'a file with no extension'}. "
            f"Use one of .{', .'.join(FORMATS)}, optionally followed by .gz, .bz2, .xz, .zst or .zip."
        )
    if path is not None and path.is_dir():
        raise InputError(f"{path} is a directory. Name a file to write.")
    return _open_writer(path, format)


def validate_output_path(output: Path, inputs: Iterable[Path]) -> None:
    """Raise InputError if `output` is an input by any name or link, or a file in an input directory."""
    if not output.is_file():
        return
    for input_path in inputs:
        with suppress(OSError):  # The reader reports a missing input.
            if input_path == STANDARD_INPUT:
                input_stats = [os.fstat(sys.stdin.fileno())]
            else:
                input_stats = [
                    path.stat()
                    for path in (input_path.rglob("*") if input_path.is_dir() else [input_path])
                    if path.exists()
                ]
            output_stat = output.stat()
            if any(os.path.samestat(output_stat, input_stat) for input_stat in input_stats):
                raise InputError(
                    f"Writing {output} would overwrite the input {input_path}. Choose another name."
                )


@contextmanager
def _open_writer(path: Path | None, format: str) -> Iterator[Writer]:
    name = str(path or "standard output")
    # A device or a pipe must not be replaced.
    is_stream = path is None or (path.exists() and not path.is_file())
    with ExitStack() as stack:
        with translate_write_errors(name):
            if path is None:
                sys.stdout.flush()
                stream = sys.stdout.buffer
                stack.callback(stream.flush)
            else:
                file = stack.enter_context(path.open("wb") if is_stream else open_atomic(path))
                stream = stack.enter_context(open_compressed(file, path))
            # Beside the output, because the system's temporary directory may be small or in memory.
            spool = stack.enter_context(
                tempfile.TemporaryFile(dir=path.parent if path and not is_stream else None)
            )
        encoder = _create_encoder(format, stream, spool, is_stream)
        try:
            yield Writer(encoder, name, is_stream)
            with translate_write_errors(name):
                encoder.finish()
                stack.close()
        except BaseException:
            # On a full disk, closing fails too, and must not hide the first error.
            with suppress(OSError):
                stack.__exit__(*sys.exc_info())
            raise


def _create_encoder(format: str, stream: IO[bytes], spool: IO[bytes], is_stream: bool) -> Encoder:
    if format == "parquet":
        from re3sum.corpus.parquet_encoder import Parquet

        return Parquet(stream, spool)
    if format == "xlsx":
        from re3sum.corpus.workbook_encoder import WorkbookEncoder

        return WorkbookEncoder(stream, spool)
    if format in ("csv", "tsv"):
        return Delimited(stream, spool, "," if format == "csv" else "\t", is_stream)
    return {"jsonl": JsonLines, "json": JsonList, "txt": PlainLines}[format](stream, spool)


@contextmanager
def open_compressed(file: IO[bytes], path: Path) -> Iterator[IO[bytes]]:
    member_path, compression = split_compression(path)
    if compression == ".zip":
        with (
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
            archive.open(member_path.name, "w", force_zip64=True) as member,
        ):
            yield member
    else:
        with wrap_compression(file, compression, "wb") as stream:
            yield stream


@contextmanager
def translate_write_errors(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # As after `| head`: the command line ends quietly.
    except OSError as error:
        raise InputError(
            f"Cannot write {name}: {error.strerror or error}. Free some space, or choose another path."
        ) from None
