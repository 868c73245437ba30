"""Opens the user's inputs as tables of rows, in any supported format."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import IO, Any

from re3sum.corpus.columns import KnownNames
from re3sum.corpus.delimited import is_header, read_delimited
from re3sum.corpus.json_rows import read_json, read_json_lines
from re3sum.corpus.layout import STANDARD_INPUT, Layout, parse_inputs
from re3sum.corpus.rows import InputTable, PlainTextRow, Row, convert_items
from re3sum.corpus.streams import (
    decode_lines,
    get_display_name,
    get_format_name,
    open_bytes,
    read_lines,
    validate_expansion,
)
from re3sum.corpus.workbooks import read_workbook
from re3sum.errors import InputError
from re3sum.text.cleaning import MAX_CHARACTERS, clean_text

TABLE_FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "xlsx")
# These would otherwise be read as plain lines, or reported as an encoding error.
UNSUPPORTED_FORMATS = (
    "xml",
    "html",
    "xls",
    "ods",
    "doc",
    "docx",
    "odt",
    "rtf",
    "pdf",
    "tar",
    "tgz",
    "7z",
    "pkl",
)
_JSON_LIST = re.compile(r"\s*\[\s*(\{|$)")
_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')


def open_input_tables(inputs: Sequence[str], layout: Layout) -> list[InputTable]:
    """Nothing is opened until a table's rows are requested."""
    role_paths = parse_inputs(inputs)
    if any(role for role, _ in role_paths):
        name = " and ".join(get_display_name(path) for _, path in role_paths)
        return [
            InputTable(
                name, _read_aligned(role_paths, layout), any(_may_block(path) for _, path in role_paths)
            )
        ]
    return [open_file_table(path, layout) for _, path in role_paths]


def open_file_table(path: Path, layout: Layout) -> InputTable:
    if path != STANDARD_INPUT and path.is_dir():
        return InputTable(str(path), _read_directory(path, layout))
    return InputTable(get_display_name(path), _read_file(path, layout), _may_block(path))


def open_memory_table(data: Any, name: str) -> InputTable:
    """Rows of a DataFrame, an Arrow table, or any iterable of dicts or of (source, summary) pairs."""
    if hasattr(data, "notna") and hasattr(data, "columns"):
        if not data.columns.is_unique:
            raise InputError(f"{name}: two columns have the same name. Rename one of them.")
        data = data.astype(object).where(data.notna(), None).to_dict("records")
    elif hasattr(data, "to_pylist"):
        data = data.to_pylist()
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise InputError(
            f"{name}: expected a DataFrame, a list of dicts or a list of (source, summary) pairs "
            f"but found {type(data).__name__}."
        )
    return InputTable(name, convert_items(data, name))


def _may_block(path: Path) -> bool:
    return path == STANDARD_INPUT or not path.is_file()


def _read_file(path: Path, layout: Layout) -> Iterator[Row]:
    name = get_display_name(path)
    with open_bytes(path) as (file, format):
        lines = decode_lines(file, name, layout.encoding)
        if format in UNSUPPORTED_FORMATS:
            hint = " For a Wikipedia dump, use `pipeline data wikipedia`." if format == "xml" else ""
            raise InputError(
                f"{name}: {format} files cannot be read. "
                f"Save it as {', '.join(TABLE_FORMATS)} or plain text.{hint}"
            )
        if format == "parquet":
            yield from convert_items(_read_parquet(_make_seekable(file), name), name)
        elif format == "xlsx":
            yield from read_workbook(_make_seekable(file), name, KnownNames(layout))
        elif format in ("csv", "tsv"):
            yield from read_delimited(lines, name, "," if format == "csv" else "\t", KnownNames(layout))
        else:
            yield from _read_text(lines, name, format, layout)


def _make_seekable(file: IO[bytes]) -> IO[bytes]:
    return file if isinstance(file, io.BufferedReader) and file.seekable() else io.BytesIO(file.read())


def _read_parquet(file: IO[bytes], name: str) -> Iterator[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file_size = file.seek(0, io.SEEK_END)
        parquet = pq.ParquetFile(file)
        # Page compression shows in the metadata; dictionary and run-length encoding only when decoded.
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        validate_expansion(
            sum(group.total_byte_size + 32 * group.num_rows for group in groups), file_size, name
        )
        decoded_size = 0
        for batch in parquet.iter_batches(128):
            decoded_size += batch.nbytes
            validate_expansion(decoded_size, file_size, name)
            yield from batch.to_pylist()
    except InputError:
        raise
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise InputError(f"Cannot read {name} as Parquet ({error}). Export it again.") from None


def _read_text(lines: Iterator[str], name: str, format: str, layout: Layout) -> Iterator[Row]:
    """Pipes have no extension and .txt, .json and .jsonl get confused, so the first line also decides."""
    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    first_line = head[-1] if head else ""
    lines = chain(head, lines)
    if format == "json" or (format == "jsonl" and _JSON_LIST.match(first_line)):
        return read_json("".join(lines), name, KnownNames(layout))
    if format == "jsonl" or _JSON_OBJECT.match(first_line):
        return read_json_lines(lines, name)
    if is_header(first_line, KnownNames(layout)):
        return read_delimited(lines, name, "\t", KnownNames(layout))
    return (
        (f"{name}, line {line_number}", PlainTextRow(line=line)) for line_number, line in enumerate(lines, 1)
    )


def _read_aligned(role_paths: list[tuple[str, Path]], layout: Layout) -> Iterator[Row]:
    for role, path in role_paths:
        if get_format_name(path) in TABLE_FORMATS:
            raise InputError(
                f"{role}={path}: only plain text is read line by line. Name a table without {role}=."
            )
    source_name = next(get_display_name(path) for role, path in role_paths if role == "source")
    table = zip_longest(*(read_lines(path, layout.encoding) for _, path in role_paths))
    for line_number, lines in enumerate(table, 1):
        if None in lines:
            remaining = [lines, *table]
            if not any(line and line.strip() for row in remaining for line in row):
                return  # An editor left an empty line at the end.
            counts = [
                f"{get_display_name(path)} has "
                f"{line_number - 1 + sum(row[index] is not None for row in remaining):,} lines"
                for index, (_, path) in enumerate(role_paths)
            ]
            raise InputError(
                f"{', '.join(counts)}, so line {line_number} is unpaired. "
                "Give each text its summary and query on the same line number."
            )
        cells = PlainTextRow()
        for (role, path), line in zip(role_paths, lines, strict=True):
            text = clean_text(line, f"{get_display_name(path)}, line {line_number}")
            if role == "summary":
                cells.setdefault("references", []).append(text)
            else:
                cells[role] = text
        yield f"{source_name}, line {line_number}", cells


def _read_directory(directory: Path, layout: Layout) -> Iterator[Row]:
    """Each file, at any depth, is one text. Hidden files are skipped."""
    relative_paths = sorted(path.relative_to(directory) for path in directory.rglob("*") if path.is_file())
    paths = [
        directory / name for name in relative_paths if not any(part.startswith(".") for part in name.parts)
    ]
    if not paths:
        raise InputError(f"The directory {directory} holds no files. Put one text file in it for each text.")
    for path in paths:
        if get_format_name(path) in TABLE_FORMATS + UNSUPPORTED_FORMATS:
            raise InputError(
                f"{path} is not a plain text, and each file in a directory is read as one text. "
                "Move it out of the directory or, if it is a table, name the file itself."
            )
    for path in paths:
        text = io.StringIO()
        for line in read_lines(path, layout.encoding):
            text.write(line)
            if text.tell() > MAX_CHARACTERS:
                raise InputError(f"{path} is over the limit of {MAX_CHARACTERS:,} characters. Split it.")
        yield str(path), PlainTextRow(id=path.relative_to(directory).as_posix(), line=text.getvalue())
