import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from re3sum.errors import InputError
from re3sum.neural import training
from re3sum.neural.batches import make_training_batches, round_up_to_bucket
from re3sum.neural.layers import BiRnn, Linear, compute_attention, get_final_state
from re3sum.neural.options import TrainOptions
from re3sum.neural.training import TrainingTask, train_model
from re3sum.neural.vector_files import load_word_vectors

INPUTS = torch.randn(48, 3, generator=torch.Generator().manual_seed(1))
TARGETS = INPUTS @ torch.tensor([1.0, -2.0, 0.5])


def make_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 8), nn.Dropout(0.2), nn.Linear(8, 1))


def make_task(model, targets=TARGETS, on_step=lambda rows: None):
    def compute_loss(rows):
        on_step(rows)
        device = model[0].weight.device
        return (model(INPUTS[rows].to(device))[:, 0] - targets[rows].to(device)).square().mean()

    return TrainingTask(np.ones(len(INPUTS), int), compute_loss)


def test_resumed_training_equals_uninterrupted_training(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHECKPOINT_INTERVAL_SECONDS", 0)
    options, trained_batches = TrainOptions(epochs=3, batch=8, rate=0.05), []

    def interrupt_tenth_step(rows):
        trained_batches.append(rows)
        if len(trained_batches) == 10:
            raise KeyboardInterrupt

    def run_training(checkpoint_name, on_step):
        model = make_model()
        task, dev_task = make_task(model, on_step=on_step), make_task(model)
        history = train_model(model, task, dev_task, options, tmp_path / checkpoint_name, "model")
        return history, [parameter.tolist() for parameter in model.parameters()]

    expected_history, expected_weights = run_training("uninterrupted", len)
    assert expected_history[-1]["dev"] < expected_history[0]["dev"]
    with pytest.raises(KeyboardInterrupt):
        run_training("interrupted", interrupt_tenth_step)
    assert run_training("interrupted", interrupt_tenth_step) == (expected_history, expected_weights)
    assert len(trained_batches) == 3 * 6 + 1  # Only the interrupted step is repeated.


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_resumed_checkpoint_is_not_memory_mapped(tmp_path):
    """Windows cannot replace a mapped file, which the next checkpoint does."""
    model, checkpoint_path, mappings = make_model(), tmp_path / "checkpoint", []
    train_model(model, make_task(model), None, TrainOptions(epochs=1, batch=48), checkpoint_path, "model")
    task = make_task(model, on_step=lambda _: mappings.append(Path("/proc/self/maps").read_text()))
    train_model(model, task, None, TrainOptions(epochs=2, batch=48), checkpoint_path, "model")
    assert len(mappings) == 1 and str(checkpoint_path) not in mappings[0]


def test_the_epoch_that_is_best_on_dev_is_kept(tmp_path):
    model = make_model()
    dev = make_task(model, -TARGETS)  # Its loss rises with every epoch.
    history = train_model(
        model, make_task(model), dev, TrainOptions(epochs=4, batch=8), tmp_path / "checkpoint", "model"
    )
    assert training.compute_mean_loss(model, dev) == pytest.approx(history[0]["dev"])
    assert history[0]["dev"] < history[-1]["dev"]


def test_a_nan_loss_stops_training(tmp_path):
    model = make_model()
    with pytest.raises(InputError, match=r"loss is nan.*train\.rate"):
        train_model(
            model,
            make_task(model, TARGETS * torch.nan),
            None,
            TrainOptions(),
            tmp_path / "checkpoint",
            "model",
        )


def test_out_of_memory_splits_the_batch_into_micro_batches(tmp_path):
    def limit_row_count(rows):
        if len(rows) > 3:
            raise torch.OutOfMemoryError

    options, models = TrainOptions(epochs=2, batch=8, optimiser="sgd"), [make_model(), make_model()]
    for index, (model, on_step) in enumerate(zip(models, [limit_row_count, len], strict=True)):
        model[1].p = 0
        train_model(model, make_task(model, on_step=on_step), None, options, tmp_path / str(index), "model")
    assert not torch.equal(models[0][0].weight.cpu(), make_model()[0].weight)
    torch.testing.assert_close(models[0][0].weight, models[1][0].weight, atol=1e-4, rtol=0)


def test_batches_cover_every_row_once_within_their_budget():
    lengths = np.random.default_rng(0).integers(1, 200, 500)
    batches = make_training_batches(lengths, 16, 800, [0])
    assert sorted(np.concatenate(batches)) == list(range(500))
    assert all(len(rows) <= 16 and len(rows) * lengths[rows].max() <= 800 for rows in batches)


@pytest.mark.parametrize("gru", [False, True])
def test_rnn_states_do_not_depend_on_padding(gru):
    encoder, words = BiRnn(4, 6, layer_count=2, gru=gru), torch.randn(1, 7, 4)
    length = torch.tensor([3])
    unpadded, padded = encoder(words[:, :3], length), encoder(words, length)
    torch.testing.assert_close(padded[:, :3], unpadded)
    torch.testing.assert_close(get_final_state(padded, length), get_final_state(unpadded, length))


def test_padding_gets_no_attention():
    attention = compute_attention(torch.tensor([0.0, 0.0, 99.0]), torch.tensor([True, True, False]))
    assert attention.tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize("has_bias", [False, True])
def test_a_large_inference_product_matches_torch(has_bias):
    layer, inputs = Linear(128, 512, has_bias), torch.randn(5, 16, 128).transpose(0, 1)
    expected = nn.functional.linear(inputs, layer.weight, layer.bias)
    with torch.inference_mode():
        torch.testing.assert_close(layer(inputs), expected)


def test_sizes_round_up_to_buckets():
    assert sorted({round_up_to_bucket(size, 1) for size in range(200)}) == [16, 32, 64, 128, 256]
    assert sorted({round_up_to_bucket(size, 2) for size in range(200)}) == [16, 32, 48, 64, 96, 128, 192, 256]
    assert [round_up_to_bucket(size, 2) for size in (95, 96, 97)] == [96, 96, 128]


@pytest.mark.parametrize("header", ["", "3 2\n", "\ufeff"])
def test_vectors_are_read_from_word2vec_and_glove_files(tmp_path, header):
    path = tmp_path / "vectors.txt"
    path.write_bytes(f"{header}Oil 1 2\r\noil 3 4\r\ngold 5 6 \r\n".encode())
    assert load_word_vectors(str(path))(["gold", "tin", "oil"]).tolist() == [[5, 6], [0, 0], [1, 2]]


def test_a_short_vector_is_reported_with_its_line_number(tmp_path):
    (tmp_path / "vectors.txt").write_text("oil 1 2\ngold 5\n")
    with pytest.raises(InputError, match="line 2"):
        load_word_vectors(str(tmp_path / "vectors.txt"))(["gold"])
