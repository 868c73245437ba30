import os
import subprocess
import sys

import faiss
import numpy as np
import pytest

from re3sum.errors import InputError
from re3sum.indexes import DenseIndex, dense, gpu, ivf, neighbours


def make_clustered_vectors(count, seed, dim=48):
    centres, rng = np.random.default_rng(0).normal(size=(40, dim)), np.random.default_rng(seed)
    vectors = centres[rng.integers(40, size=count)] + rng.normal(size=(count, dim))
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)


ARCHIVE, QUERIES = make_clustered_vectors(3_000, 1), make_clustered_vectors(70, 2)
PRODUCTS = QUERIES.astype(float) @ ARCHIVE.astype(float).T
exact_and_approximate = pytest.mark.parametrize("approximate", [False, True])


@pytest.fixture(autouse=True)
def _use_small_chunks(monkeypatch):
    for module in ivf, neighbours:
        monkeypatch.setattr(module, "CHUNK_ROWS", 700)


def assert_hits_equal(actual, expected):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)


def test_exact_search_equals_brute_force():
    rows, scores = DenseIndex.build(ARCHIVE).search(QUERIES)
    assert (rows.dtype, scores.dtype) == (np.int32, np.float32)
    np.testing.assert_array_equal(rows, np.argsort(-PRODUCTS)[:, :30])
    np.testing.assert_allclose(scores, np.take_along_axis(PRODUCTS, rows, 1), atol=1e-6)


def test_a_large_archive_is_compressed_and_keeps_recall_and_true_scores(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(dense, "MAX_EXACT_ROWS", 2_999)
    np.save(tmp_path / "vectors.npy", ARCHIVE)
    mapped = np.load(tmp_path / "vectors.npy", mmap_mode="r")
    index = DenseIndex.build(mapped)
    rows, scores = index.search(QUERIES)
    assert DenseIndex.build(mapped[1:]).ivf is None
    assert index.ivf.probes < index.ivf.index.nlist and np.shares_memory(index.vectors, mapped)
    assert np.mean([np.isin(a, b) for a, b in zip(np.argsort(-PRODUCTS)[:, :30], rows, strict=True)]) >= 0.95
    np.testing.assert_allclose(scores, np.take_along_axis(PRODUCTS, rows, 1), atol=1e-6)
    assert capfd.readouterr() == ("", "")


def test_index_depends_on_the_seed_but_not_the_thread_count(monkeypatch):
    def build_and_search(seed, threads):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        propose = DenseIndex.build(ARCHIVE, True, seed).ivf.create_shortlist(30).propose
        return np.hstack(propose(QUERIES.astype(np.float32), 3_000)).tobytes()

    assert build_and_search(1, "1") == build_and_search(1, "3") != build_and_search(2, "1")


@exact_and_approximate
def test_hits_do_not_depend_on_the_other_queries(approximate, monkeypatch):
    """FAISS orders rows that differ only in the last bit differently in a batch."""
    noise = np.random.default_rng(0).normal(scale=1e-8, size=ARCHIVE.shape)
    index = DenseIndex.build(np.tile(ARCHIVE[:60], (50, 1)) + noise, approximate)
    individual_hits = [
        np.concatenate(arrays)
        for arrays in zip(*(index.search(query[None]) for query in QUERIES), strict=True)
    ]
    for threads in "1", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        assert_hits_equal(index.search(QUERIES), individual_hits)


@exact_and_approximate
@pytest.mark.parametrize("stride", [1, 2, 100])
def test_identical_vectors_tie_in_row_order(approximate, stride):
    archive = ARCHIVE.copy()
    archive[::stride] = QUERIES[0]
    rows, scores = DenseIndex.build(archive, approximate).search(QUERIES[[0, 1, 0]])
    assert rows[0].tolist() == rows[2].tolist() == list(range(0, 30 * stride, stride))
    assert scores[0].min() == scores[0].max()


@exact_and_approximate
@pytest.mark.parametrize("size", [0, 1, 300])
def test_a_short_archive_pads_and_a_zero_query_ties(approximate, size, tmp_path):
    DenseIndex.build(ARCHIVE[:size, :47], approximate).save(tmp_path)
    index = DenseIndex.load(tmp_path)
    rows, scores = index.search(np.stack([QUERIES[0, :47], np.zeros(47)]), size + 2)
    assert len(index) == size
    assert sorted(rows[0, :size]) == rows[1, :size].tolist() == list(range(size))
    assert (rows[:, size:] == -1).all() and not scores[:, size:].any() and not scores[1].any()
    assert index.search(QUERIES[:0, :47])[0].shape == (0, 30)
    assert index.search(QUERIES[:, :47], 0)[0].shape == (70, 0)


@exact_and_approximate
def test_a_saved_index_can_be_moved_and_saved_over_itself(approximate, tmp_path):
    index = DenseIndex.build(ARCHIVE, approximate)
    index.save(tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "größer")
    DenseIndex.load(moved).save(moved)
    assert_hits_equal(DenseIndex.load(moved).search(QUERIES), index.search(QUERIES))


@exact_and_approximate
@pytest.mark.parametrize("corruption", ["remove", "cut", "change"])
def test_corrupt_index_raises_input_error(approximate, corruption, tmp_path):
    index = DenseIndex.build(ARCHIVE[:300], approximate)
    for name in "index.json", "cells.npy" if approximate else "vectors.npy":
        index.save(tmp_path)
        content = (tmp_path / name).read_bytes()
        (tmp_path / name).unlink()
        if corruption != "remove":
            (tmp_path / name).write_bytes(content[:-4] + b"7777" * (corruption == "change"))
        with pytest.raises(InputError, match="Build it again"):
            DenseIndex.load(tmp_path)


def test_invalid_vectors_raise_input_error():
    invalid = ARCHIVE.copy()
    invalid[1_234, 5] = np.nan
    with pytest.raises(InputError, match="row 1,234"):
        DenseIndex.build(invalid)
    with pytest.raises(InputError, match="NaN"):
        DenseIndex.build(ARCHIVE).search(invalid)
    with pytest.raises(InputError, match="same model"):
        DenseIndex.build(ARCHIVE).search(QUERIES[:, :5])


@exact_and_approximate
def test_gpu_search_is_exact_and_falls_back_to_the_cpu_when_out_of_memory(approximate, monkeypatch, caplog):
    """A CPU index mocks the GPU index."""

    def raise_out_of_memory(index, gpus):
        raise RuntimeError("out of memory")

    exact, copies = DenseIndex.build(ARCHIVE), []
    expected, expected_large_k = exact.search(QUERIES), exact.search(QUERIES[:1], 2_500)
    cpu_hits = DenseIndex.build(ARCHIVE, approximate).search(QUERIES)
    monkeypatch.setattr(gpu, "_count_faiss_gpus", lambda: 2)
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setattr(
        faiss, "index_cpu_to_gpus_list", lambda index, gpus: copies.append((index, gpus)) or index
    )
    index = DenseIndex.build(ARCHIVE, approximate)
    assert_hits_equal(index.search(QUERIES), expected)
    assert_hits_equal(index.search(QUERIES[:1], 2_500), expected_large_k)
    assert [(copy.ntotal, gpus) for copy, gpus in copies] == [(3_000, [1])]
    monkeypatch.setattr(faiss, "index_cpu_to_gpus_list", raise_out_of_memory)
    assert_hits_equal(DenseIndex.build(ARCHIVE, approximate).search(QUERIES), cpu_hits)
    assert "out of memory" in caplog.text
    monkeypatch.setattr(gpu, "_MAIN_PROCESS_ID", -1)
    assert not gpu.can_use_gpu()


def test_torch_searches_a_large_archive_exactly_where_it_has_a_gpu(monkeypatch):
    """The CPU mocks the GPU. Each vector occurs three times, so that ties cross the shards."""
    archive = np.tile(ARCHIVE[:1_000], (3, 1))
    expected, index = DenseIndex.build(archive).search(QUERIES), DenseIndex.build(archive, True)
    monkeypatch.setattr(dense, "MAX_EXACT_ROWS", 2_000)
    monkeypatch.setattr(gpu, "_ROWS_PER_SHARD", 995)
    monkeypatch.setattr(gpu, "_select_torch_gpu", lambda: "cpu")
    monkeypatch.delattr(ivf.IvfIndex, "create_shortlist")
    assert_hits_equal(index.search(QUERIES), expected)


@pytest.mark.parametrize("is_initialized", [False, True])
def test_a_small_index_uses_the_gpu_only_once_cuda_is_initialized(is_initialized, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_initialized", lambda: is_initialized)
    monkeypatch.setattr(gpu, "_select_torch_gpu", lambda: "cpu")
    assert (gpu.create_gpu_scan(ARCHIVE, is_large=False) is not None) == is_initialized


def test_torch_search_names_the_gpu_of_its_rank(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.current_device", lambda: 3)
    assert gpu._select_torch_gpu() == "cuda:3"


def test_an_exact_index_does_not_import_faiss(tmp_path):
    script = """
import sys
import numpy as np
from re3sum.indexes import DenseIndex
DenseIndex.build(np.eye(4)).save(sys.argv[1])
print(DenseIndex.load(sys.argv[1]).search(np.eye(4)[2:3], 1)[0], "faiss" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True) == "[[2]] False\n"


WORKER_SCRIPT = """
import {imports}
import multiprocessing
import numpy as np
from re3sum.indexes import DenseIndex

def work():
    vectors = np.random.default_rng(0).normal(size=(1_000, 32))
    return [DenseIndex.build(vectors, ivf).search(vectors[:300])[0].tolist() for ivf in (False, True)]

if __name__ == "__main__":
    threads = torch.get_num_threads()
    torch.ones(300, 300).matmul(torch.ones(300, 300)).exp().sum()
    expected = work()
    with multiprocessing.get_context("{method}").Pool(1) as pool:
        print(pool.apply_async(work).get(100) == expected, torch.get_num_threads() == threads)
"""


@pytest.mark.parametrize(
    ("imports", "method"), [("torch, faiss", "fork"), ("faiss, torch", "fork"), ("faiss, torch", "spawn")]
)
def test_search_works_beside_torch_and_in_worker_processes(imports, method, tmp_path):
    (tmp_path / "main.py").write_text(WORKER_SCRIPT.format(imports=imports, method=method))
    env = os.environ | {"OMP_NUM_THREADS": "2"}
    assert (
        subprocess.check_output([sys.executable, tmp_path / "main.py"], env=env, text=True) == "True True\n"
    )
