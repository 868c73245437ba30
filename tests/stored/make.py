"""Store small work directories, exports and indexes, which every later release must open.

    python -m tests.stored.make VERSION [NAME ...]

This writes VERSION-NAME.tar.xz with the installed code, and never overwrites an archive. Run it on each
release that changes a stored format. All pairs come from the invented, model-written example.
`format-1.tar.xz` holds the default model of 0.1.0, without its cache.
"""

import json
import string
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from re3sum import Summarizer
from re3sum.indexes import Bm25Index, DenseIndex, LuceneIndex
from re3sum.neural.sentence_encoder import SentenceEncoder, export_encoder
from tests.tiny_encoder import make_tiny_encoder

MAX_ARCHIVE_BYTES = 1_000_000
SEQ2SEQ = {"rewrite.embedding": 8, "rewrite.hidden": 16, "train.epochs": 12}
PAPER = {"rewrite.embedding": 16, "rewrite.hidden": 16, "rewrite.least_count": 1, "rewrite.dropout": 0.0}
PAPER |= {"train.epochs": 30, "train.batch": 8, "train.optimiser": "adam", "train.rate": 0.02}
# name: (preset, settings). Model directories are relative to the work directory.
MODELS = {
    "dense": ("default", SEQ2SEQ | {"retrieval.model": "encoder", "rerank.epochs": 1}),
    "lucene": (
        "default",
        SEQ2SEQ | {"retrieval.engine": "lucene", "retrieval.dense": False, "rerank.model": "none"},
    ),
    "re3sum": ("re3sum", PAPER),
    "kimura-dense": ("kimura-3", PAPER | {"rewrite.sentences": "dense", "retrieval.model": "encoder"}),
    "kimura-skip-thought": ("kimura-1", PAPER),
    "pretrained": (
        "pretrained",
        {"retrieval.dense": False, "rerank.model": "none", "rewrite.base_model": "t5", "rewrite.frozen": 0}
        | {"rewrite.templates": 1, "train.epochs": 30, "train.batch": 8, "train.rate": 0.015},
    ),
}
ADDED = {"id": "added", "source": "A heron has nested on the town hall.", "summary": "Heron Moves In"}


def read_example(directory: Path) -> dict[str, list[dict]]:
    """The rows of each split of the built-in example."""
    command = ["run", "prepare", "--example", "--work", directory]
    subprocess.run([sys.executable, "-P", "-m", "re3sum", *command], check=True)
    return {
        path.stem: [
            {key: json.loads(line)[key] for key in ("id", "source", "summary")}
            for line in path.read_text().splitlines()
        ]
        for path in directory.glob("example/*.jsonl")
    }


def make_tiny_t5(directory: Path, rows: list[dict]) -> None:
    """Write a seeded random one-layer T5 whose vocabulary has the words of `rows`."""
    import torch
    from transformers import T5Config, T5ForConditionalGeneration, T5Tokenizer

    texts = " ".join(f"{row['source']} {row['summary']}" for row in rows)
    words = sorted({f"▁{word}" for word in texts.replace(".", " ").split() if word.isalpha()})
    pieces = [(piece, 0.0) for piece in ("<pad>", "</s>", "<unk>")]
    pieces += [(piece, -5.0) for piece in (*"▁>/.,:_'-", *string.ascii_letters, *string.digits, *words)]
    T5Tokenizer(vocab=pieces, extra_ids=0).save_pretrained(directory)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 4, "dropout_rate": 0.0}
    torch.manual_seed(0)
    config = T5Config(vocab_size=len(pieces), decoder_start_token_id=0, **sizes)
    T5ForConditionalGeneration(config).save_pretrained(directory)


def make_model_fixture(root: Path, name: str, splits: dict[str, list[dict]]) -> dict:
    """Write `work` and `export` under `root`, and return their expected outputs."""
    (preset, settings), work = MODELS[name], root / "work"
    train, dev, test = splits["train"][:60], splits["dev"][:6], splits["test"][:4]
    if "retrieval.model" in settings:
        settings = settings | {"retrieval.model": str(make_tiny_encoder(work / "encoder"))}
    if "rewrite.base_model" in settings:
        make_tiny_t5(work / "t5", train)
        settings = settings | {"rewrite.base_model": str(work / "t5")}
    summarizer = Summarizer.train(train, dev, test, work=work, preset=preset, settings=settings)
    summarizer.add([ADDED])
    summarizer.remove(train[0]["id"])
    summarizer.export(root / "export")
    texts = [row["source"] for row in (*test, ADDED, train[0])]
    summaries, rankings = summarizer.summarize(texts), summarizer.templates(texts)
    return {
        "pairs": len(summarizer),
        "added": ADDED,
        "removed": train[0],
        "summaries": {text: summary.text for text, summary in zip(texts, summaries, strict=True)},
        "templates": {
            text: [[template.id, template.score] for template in ranking[:3]]
            for text, ranking in zip(texts, rankings, strict=True)
        },
    }


def make_index_fixture(root: Path, splits: dict[str, list[dict]]) -> dict:
    """Write a sentence encoder and each kind of index under `root`, and return their expected outputs."""
    texts = [row["source"] for row in splits["train"][:300]]
    queries = [row["source"] for row in splits["test"][:4]]
    with tempfile.TemporaryDirectory() as model_directory:
        export_encoder(str(make_tiny_encoder(Path(model_directory))), root / "encoder")
    encoder = SentenceEncoder.load(root / "encoder")
    vectors, query_vectors = encoder.encode(texts), encoder.encode(queries)
    expected = {"row_count": len(texts), "queries": queries, "query_vectors": query_vectors.tolist()}
    for name, index, index_queries in [
        ("bm25", Bm25Index.build(texts), queries),
        ("lucene", LuceneIndex.build(texts), queries),
        ("dense-exact", DenseIndex.build(vectors, approximate=False), query_vectors),
        ("dense-approximate", DenseIndex.build(vectors, approximate=True), query_vectors),
    ]:
        index.save(root / name)
        rows, scores = index.search(index_queries, k=5)
        expected[name] = {"rows": rows.tolist(), "scores": scores.tolist()}
    return expected


def strip_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def write_archive(root: Path, archive_path: Path) -> None:
    """Archive `root` as one xz stream, in which duplicate weights take no space."""
    local_paths = [str(path).encode() for path in (root, sys.prefix, Path(__file__).parents[2])]
    for path in filter(Path.is_file, root.rglob("*")):
        if any(local_path in path.read_bytes() for local_path in local_paths):
            raise ValueError(f"{path.relative_to(root)} contains an absolute path of this machine.")
    with tarfile.open(archive_path, "x:xz") as archive:
        archive.add(root, ".", filter=strip_owner)
    if (byte_count := archive_path.stat().st_size) > MAX_ARCHIVE_BYTES:
        archive_path.unlink()
        raise ValueError(f"{archive_path.name}: {byte_count:,} bytes exceed {MAX_ARCHIVE_BYTES:,}.")
    print(f"Wrote {archive_path.name}, {byte_count:,} bytes.")


def main(version: str, *names: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        splits = read_example(Path(directory, "example"))
        for name in names or (*MODELS, "indexes"):
            root = Path(directory, name)
            root.mkdir()
            expected = (
                make_model_fixture(root, name, splits) if name in MODELS else make_index_fixture(root, splits)
            )
            (root / "expected.json").write_text(json.dumps(expected, indent=1))
            write_archive(root, Path(__file__).with_name(f"{version}-{name}.tar.xz"))


if __name__ == "__main__":
    main(*sys.argv[1:])
