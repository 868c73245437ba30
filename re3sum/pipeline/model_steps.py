"""The steps of the `rerank`, `rewrite` and `eval` stages."""

from pathlib import Path

from re3sum.errors import InputError
from re3sum.pipeline.graph_builder import (
    ARCHIVE,
    REWRITE_CODE,
    GraphBuilder,
    get_split_inputs,
    get_training_inputs,
)
from re3sum.pipeline.retrieval_steps import add_encoder_step
from re3sum.pipeline.steps import Output
from re3sum.retrieval.options import RetrievalOptions
from re3sum.rewrite.options import DEFAULT_ENTAILMENT_MODEL, DEFAULT_JUDGE_MODEL
from re3sum.storage.paths import RECENT_ROWS_FILE

DEV_CHECK_FILE = "check.json"
_SIZE_KEYS = [
    f"rewrite.{name}" for name in ("embedding", "hidden", "least_count", "vocabulary", "word_vectors")
]
_UPSTREAM_KEYS = ("rewrite.base_model", "rewrite.sentence_epochs", "prompt.model")  # In earlier steps' keys.


def add_download_steps(builder: GraphBuilder) -> None:
    if builder.settings.rewrite.model == "pretrained":
        action, keys = "pretrained.fetch_base_model", ["rewrite.base_model"]
        builder.add_step("base-model", "rewrite", action, keys, code=(), trained=True)
    if builder.settings.rewrite.model == "prompted" and not builder.settings.prompt.server_model:
        action, keys = "prompted.fetch_chat_model", ["prompt.model"]
        builder.add_step("chat-model", "rewrite", action, keys, code=(), trained=True)
        builder.bundle["chat-model"] = Output("chat-model", "chat-model")


def add_entailment_step(builder: GraphBuilder) -> None:
    if _resolve_entailment_models(builder)[0] != "none":
        action, keys = "selection.fetch_entailment_model", ["entailment.model"]
        builder.add_step("entailment-model", "rewrite", action, keys, code=(), trained=True)
        builder.bundle["entailment"] = Output("entailment-model", "entailment")


def add_rerank_steps(builder: GraphBuilder) -> None:
    _add_reranker_training(builder)
    keys = ["rerank.run_file", *builder.select_component_keys("rerank.model")]
    for split in builder.splits:
        inputs = get_split_inputs(split, "retrieve") | builder.select_bundle_parts("reranker")
        builder.add_step(
            f"rerank-{split}", "rerank", "rerank.rerank_split", keys, inputs, split, is_distributed=True
        )


def add_rewrite_and_eval_steps(builder: GraphBuilder) -> None:
    if "rewriter" not in builder.bundle:
        _add_rewriter_training(builder)
    if builder.settings.data.recency:
        recent_rows = {"recent rows": Output("prepare", RECENT_ROWS_FILE)}
        _add_update_step(builder, "train-recent", "update.train_on_recent_rows", recent_rows)
    if "added" in builder.splits:
        added_pairs = get_split_inputs("added", "rerank")
        _add_update_step(builder, "update-rewriter", "update.train_on_added_pairs", added_pairs)
    _add_calibration_step(builder)
    split = builder.settings.eval.split
    models = builder.select_bundle_parts("rewriter", "chat-model", "entailment", "calibration.json")
    inputs = get_split_inputs(split, "rerank") | models
    keys = ["decode", *builder.select_component_keys("rewrite.model")]
    builder.add_step(
        f"rewrite-{split}", "rewrite", "rewrite.rewrite_split", keys, inputs, split, is_distributed=True
    )
    summaries = {"summaries": Output(f"rewrite-{split}", "summaries.parquet")}
    verdicts = _add_judge_step(builder, split, summaries | {"texts": inputs["texts"]})
    inputs = inputs | builder.select_bundle_parts("reranker") | summaries | verdicts
    keys = [*keys, "retrieval.near_copy", "train.seed", *builder.select_component_keys("rerank.model")]
    builder.add_step(f"eval-{split}", "eval", "compare.compare_templates", keys, inputs, split)


def add_dev_check_step(builder: GraphBuilder) -> None:
    models = builder.select_bundle_parts("rewriter", "entailment", "calibration.json")
    inputs, keys = get_split_inputs("dev", "rerank") | models, ["decode", "rewrite.model"]
    builder.add_step("check-dev", "check", "dev_check.check_rewriter", keys, inputs, "dev", code=REWRITE_CODE)


def downloads_encoder(work: Path, retrieval: RetrievalOptions) -> bool:
    """If not, the run counts as offline, and no other model is downloaded unless it is named."""
    return retrieval.dense and retrieval.encoder == "default" and _is_hub_name(work, retrieval.model)


def _is_hub_name(work: Path, name: str) -> bool:
    return name != "none" and not (work / name).is_dir()


def _resolve_entailment_models(builder: GraphBuilder) -> tuple[str, str]:
    """Return the verifier's and the judge's names. `auto` never makes an offline run download."""
    options, work = builder.settings.entailment, builder.project.work
    model, judge = options.model, options.judge_model
    if model == "auto":
        model = DEFAULT_ENTAILMENT_MODEL if downloads_encoder(work, builder.settings.retrieval) else "none"
    if judge == "auto":
        judge = DEFAULT_JUDGE_MODEL if _is_hub_name(work, model) and model != DEFAULT_JUDGE_MODEL else "none"
    if judge == model != "none":
        raise InputError(
            f"entailment.judge_model and entailment.model are both {model!r}, and a model cannot judge the "
            "summaries that it has filtered. Choose another judge, or none."
        )
    return model, judge


def _add_calibration_step(builder: GraphBuilder) -> None:
    inputs = get_training_inputs("rerank") | builder.select_bundle_parts(
        "rewriter", "chat-model", "entailment"
    )
    builder.add_step("calibrate", "rewrite", "selection.calibrate_selection", ["rewrite.model"], inputs)
    builder.bundle["calibration.json"] = Output("calibrate", "calibration.json")


def _add_judge_step(builder: GraphBuilder, split: str, inputs: dict[str, Output]) -> dict[str, Output]:
    if _resolve_entailment_models(builder)[1] == "none":
        return {}
    name, code = (
        f"judge-{split}",
        ("text", "neural/entailment_export.py", "rewrite/selection/verification.py"),
    )
    builder.add_step(
        name, "eval", "judge.judge_summaries", ["entailment.judge_model"], inputs, split, code=code
    )
    return {"verdicts": Output(name, "verdicts.parquet")}


def _add_reranker_training(builder: GraphBuilder) -> None:
    model, rewrite = builder.settings.rerank.model, builder.settings.rewrite
    name, inputs, outputs = "train-reranker", get_training_inputs("retrieve"), ["reranker"]
    if model == "none":
        return
    if model == "default":
        keys, inputs = ["rerank.epochs", "train.seed"], inputs | builder.select_bundle_parts("encoder")
        builder.add_step(
            name, "rerank", "rerank.train_feature_reranker", keys, inputs, trained=True, is_distributed=True
        )
    elif keys := builder.select_component_keys("rerank.model"):
        builder.add_step(name, "rerank", "components.train_reranker", keys, inputs, code=(), trained=True)
    else:
        if model == "joint" and rewrite.templates:
            name, action, outputs = "train-joint", "papers.train_rewriter", ["reranker", "rewriter"]
            keys = [*rewrite.list_active_keys(), "train", "rerank.model", "rerank.loss"]
        else:
            action = "papers.train_reranker"
            keys = [*_SIZE_KEYS, "rewrite.layers", "rewrite.dropout", "rerank.epochs", "train"]
            keys += ["rewrite.input_dropout", "rewrite.initialization", "rerank.loss"]
        inputs |= _get_word_vector_inputs(builder)
        builder.add_step(name, "rerank", action, keys, inputs, code=REWRITE_CODE, trained=True)
    builder.bundle |= {output: Output(name, output) for output in outputs}


def _add_rewriter_training(builder: GraphBuilder) -> None:
    rewrite = builder.settings.rewrite
    inputs, option_keys = get_training_inputs("rerank" if rewrite.templates else None), ["train"]
    if rewrite.model == "pretrained":
        action, inputs = "pretrained.train_pretrained", inputs | {"base": Output("base-model", "base")}
    elif rewrite.model == "default":
        action, inputs = "rewrite.train_seq2seq", inputs | _get_word_vector_inputs(builder)
    elif rewrite.model == "prompted":
        action, inputs = "prompted.save_prompt_options", {"archive": ARCHIVE}
        option_keys = list(builder.settings.to_flat("prompt"))
    elif builder.select_component_keys("rewrite.model"):
        action = "components.train_rewriter"
    else:
        action = "papers.train_rewriter"
        inputs |= _get_word_vector_inputs(builder) | _add_sentence_encoder_step(builder)
    keys = [key for key in (*rewrite.list_active_keys(), *option_keys) if key not in _UPSTREAM_KEYS]
    is_distributed = rewrite.model == "default"
    builder.add_step(
        "train-rewriter", "rewrite", action, keys, inputs, trained=True, is_distributed=is_distributed
    )
    builder.bundle["rewriter"] = Output("train-rewriter", "rewriter")


def _add_update_step(builder: GraphBuilder, name: str, action: str, inputs: dict[str, Output]) -> None:
    """A step that continues the training of the bundle's rewriter, and replaces it."""
    inputs = inputs | {"archive": ARCHIVE, "train candidates": Output("rerank-train", "candidates")}
    inputs |= builder.select_bundle_parts("rewriter")
    builder.add_step(name, "rewrite", action, ["rewrite.model", "train"], inputs, trained=True)
    builder.bundle["rewriter"] = Output(name, "rewriter")


def _get_word_vector_inputs(builder: GraphBuilder) -> dict[str, Output]:
    return builder.select_bundle_parts("encoder") if builder.settings.rewrite.word_vectors == "dense" else {}


def _add_sentence_encoder_step(builder: GraphBuilder) -> dict[str, Output]:
    rewrite = builder.settings.rewrite
    if rewrite.model != "nema" or rewrite.sentences == "none":
        return {}
    if rewrite.sentences == "dense":
        return {"sentence encoder": add_encoder_step(builder)}
    keys = [*_SIZE_KEYS, "rewrite.sentence_epochs", "train.seed"]
    inputs = {"archive": ARCHIVE} | _get_word_vector_inputs(builder)
    builder.add_step("skip-thought", "rewrite", "papers.train_skip_thought", keys, inputs, trained=True)
    return {"skip-thought": Output("skip-thought", "skip-thought")}
