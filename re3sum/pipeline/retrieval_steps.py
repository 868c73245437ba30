"""The steps of the `prepare`, `index` and `retrieve` stages."""

from re3sum.pipeline.graph_builder import ARCHIVE, GraphBuilder
from re3sum.pipeline.steps import Output, Step
from re3sum.storage.journal import Journal
from re3sum.storage.paths import JOURNAL_FILE, METADATA_FILE
from re3sum.storage.project import SPLITS


def add_prepare_step(builder: GraphBuilder) -> None:
    project, settings = builder.project, builder.settings
    journal = Journal.read(project.work / JOURNAL_FILE)
    if settings.data.incremental and journal.added and not settings.data.journal:
        builder.splits += ("added",)
    builder.steps["prepare"] = Step(
        "prepare",
        "prepare",
        "prepare.prepare_splits",
        ("text", "corpus", "storage/journal.py", "storage/archive_rows.py"),
        settings.to_key_values("data"),
        files={split: inputs for split in SPLITS if (inputs := project.get_inputs(split))},
        journal=journal if settings.data.journal or settings.data.incremental else journal.select_deletions(),
    )
    builder.bundle |= {"archive.parquet": ARCHIVE, "archive.json": Output("prepare", "train.json")}
    builder.bundle[METADATA_FILE] = Output("prepare", METADATA_FILE)


def add_index_steps(builder: GraphBuilder) -> None:
    retrieval = builder.settings.retrieval
    is_built_in = retrieval.retriever == "default"
    if retrieval.bm25 and is_built_in:
        keys = ["retrieval.engine", "retrieval.k1", "retrieval.b"]
        builder.add_step("index-bm25", "index", "index.build_bm25_index", keys, {"archive": ARCHIVE})
        builder.bundle["bm25"] = Output("index-bm25", "bm25")
    if retrieval.dense and retrieval.encoder == "default":  # It also initialises the word embeddings.
        builder.bundle["encoder"] = add_encoder_step(builder)
    if retrieval.dense and is_built_in:
        vectors = _add_vectors_step(builder, "train", "index")
        builder.add_step("index-dense", "index", "index.build_dense_index", [], vectors, code=("indexes",))
        builder.bundle["dense"] = Output("index-dense", "dense")


def add_retrieve_steps(builder: GraphBuilder) -> None:
    for split in builder.splits:
        inputs = {"archive": ARCHIVE, "texts": Output("prepare", f"{split}.parquet")}
        if not builder.settings.retrieval.run_file:
            inputs |= builder.select_bundle_parts("bm25", "dense")
            inputs |= _add_vectors_step(builder, split, "retrieve") if "dense" in inputs else {}
        keys = ["retrieval.candidates", "retrieval.engine", "retrieval.run_file", "retrieval.retriever"]
        keys += ["retrieval.near_copy"] * (split == "train")
        builder.add_step(
            f"retrieve-{split}",
            "retrieve",
            "retrieve.retrieve_split",
            keys,
            inputs,
            split,
            is_distributed=True,
        )


def add_encoder_step(builder: GraphBuilder) -> Output:
    builder.add_step("encoder", "index", "index.fetch_encoder", ["retrieval.model"], code=(), trained=True)
    return Output("encoder", "encoder")


def _add_vectors_step(builder: GraphBuilder, split: str, stage: str) -> dict[str, Output]:
    if (name := f"vectors-{split}") not in builder.steps:
        inputs = builder.select_bundle_parts("encoder") | {"texts": Output("prepare", f"{split}.parquet")}
        keys = ["retrieval.encoder", "retrieval.vectors"]
        code = ("neural/sentence_encoder.py", "neural/base.py")
        builder.add_step(
            name, stage, "vectors.encode_split", keys, inputs, split, code=code, is_distributed=True
        )
    return {"vectors": Output(name, "vectors.npy")}
