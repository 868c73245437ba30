"""Skip-Thought (Kiros et al. 2015): a sentence's vector is trained to predict the adjacent sentences."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from re3sum.neural.batches import make_sorted_batches
from re3sum.neural.devices import get_device, to_device
from re3sum.neural.options import TrainOptions
from re3sum.neural.training import TrainingTask, train_model
from re3sum.neural.vocabulary import (
    END,
    PAD,
    RESERVED,
    Vocabulary,
    WordVectors,
    initialize_embedding,
    select_most_frequent,
)
from re3sum.neural.weights import load_metadata, load_weights, save_model
from re3sum.progress import log
from re3sum.retrieval.batch import RetrievalBatch
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.papers.sentences import SentenceSpans, SkipThoughtEncoder
from re3sum.rewrite.seq2seq.collator import Batch, Collator
from re3sum.rewrite.seq2seq.network import shift_targets

_SOFTMAX_CUTOFFS = (500, 4_000)  # Of the adaptive softmax. A full softmax would dominate the cost.


class SkipThought(nn.Module):
    def __init__(self, vocabulary_size: int, options: RewriteOptions) -> None:
        """Word ids must be in descending order of frequency."""
        super().__init__()
        self.encoder = SkipThoughtEncoder(vocabulary_size, options)
        size = self.encoder.gru.hidden_size
        self.next_decoder, self.previous_decoder = (
            nn.GRU(options.embedding + size, size, batch_first=True) for _ in range(2)
        )
        cutoffs = [cutoff for cutoff in _SOFTMAX_CUTOFFS if cutoff < vocabulary_size] or [RESERVED - 1]
        self.output = nn.AdaptiveLogSoftmaxWithLoss(size, vocabulary_size, cutoffs, div_value=2)

    def forward(self, batch: Batch) -> Tensor:
        """The mean negative log probability of an adjacent sentence's token. One text must have two."""
        sentences = SentenceSpans.from_batch(batch)
        word_ids = sentences.gather_tokens(batch.words)
        vectors = self.encoder.encode_sentences(word_ids, sentences.lengths)
        targets = nn.functional.pad(word_ids, (0, 1)).scatter(1, sentences.lengths[:, None], END)
        pair_starts = (sentences.row_indices[1:] == sentences.row_indices[:-1]).nonzero()[:, 0]
        states, target_ids = [], []
        for decoder, input_rows, target_rows in (
            (self.next_decoder, pair_starts, pair_starts + 1),
            (self.previous_decoder, pair_starts + 1, pair_starts),
        ):
            embeddings = self.encoder.embedding(shift_targets(targets[target_rows]))
            conditions = vectors[input_rows, None].expand(-1, targets.shape[1], -1)
            mask = targets[target_rows] != PAD
            states.append(decoder(torch.cat([embeddings, conditions], dim=-1))[0][mask])
            target_ids.append(targets[target_rows][mask])
        with torch.autocast(word_ids.device.type, enabled=False):  # The adaptive softmax needs one precision.
            return self.output(torch.cat(states).float(), torch.cat(target_ids)).loss


def pretrain_skip_thought(
    batch: RetrievalBatch,
    options: RewriteOptions,
    seed: int,
    vectors: WordVectors | None,
    directory: Path,
    checkpoint_path: Path,
) -> None:
    """Train on the sources of `batch`, and save the encoder in `directory`."""
    corpus = batch.corpus
    counts = np.bincount(corpus.key_ids[corpus.texts.values], minlength=len(corpus.keys))
    key_ids = select_most_frequent(counts, options.least_count, options.vocabulary)
    vocabulary = Vocabulary([corpus.keys[key_id] for key_id in key_ids])
    torch.manual_seed(seed)
    model, collator = SkipThought(len(vocabulary), options), Collator(batch, vocabulary, RESERVED, 0)
    if vectors:
        initialize_embedding(model.encoder.embedding, vectors(vocabulary.words))
    training_rows = np.concatenate(
        [
            rows[SentenceSpans.from_batch(collator(rows)).counts.numpy() > 1]
            for rows in make_sorted_batches(collator.lengths, 1_024, 200_000)
        ]
    )
    history = []
    if len(training_rows):
        task = TrainingTask(
            collator.lengths[training_rows],
            lambda indices: model(to_device(collator(training_rows[indices]), get_device(model))),
        )
        train_options = TrainOptions(epochs=options.sentence_epochs, average=False, seed=seed)
        history = train_model(model, task, None, train_options, checkpoint_path, "sentence encoder")
    else:
        log.warning("No text has two sentences, so the sentence encoder is trained only with the rewriter.")
    save_model(directory, model.encoder, {"words": vocabulary.words, "history": history})


def load_pretrained_weights(
    encoder: SkipThoughtEncoder, vocabulary: Vocabulary, options: RewriteOptions, directory: Path
) -> None:
    """Copy the weights in `directory` into `encoder`, with the embeddings reordered for `vocabulary`."""
    pretrained_vocabulary = Vocabulary(load_metadata(directory)["words"])
    pretrained = SkipThoughtEncoder(len(pretrained_vocabulary), options)
    load_weights(directory, pretrained)
    word_ids = np.append(np.arange(RESERVED), pretrained_vocabulary.get_ids(vocabulary.words))
    weights = pretrained.state_dict()
    encoder.load_state_dict(weights | {"embedding.weight": weights["embedding.weight"][word_ids]})
