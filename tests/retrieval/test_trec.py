import numpy as np
import pyarrow as pa
import pytest

from re3sum.errors import InputError
from re3sum.retrieval import trec
from re3sum.retrieval.trec import read_run, write_run

TEXTS, ARCHIVE = pa.array(["q1", "q2", "q3"]), pa.array(["a", "b", "c", "50%"])
ROWS = np.array([[2, 0], [-1, -1], [1, -1]], np.int32)
SCORES = np.array([[2.5, 0.1], [0, 0], [-3, 0]], np.float32)


@pytest.fixture(autouse=True, params=["one block", "small blocks"])
def _set_block_sizes(request, monkeypatch):
    if request.param == "small blocks":
        monkeypatch.setattr(trec, "_WRITE_BATCH_LINES", 2)
        monkeypatch.setattr(trec, "_MIN_BLOCK_BYTES", 20)
        monkeypatch.setattr(trec, "_MERGE_LINES", 2)


def read_content(directory, content, k=2):
    (directory / "run").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_run(directory / "run", TEXTS, ARCHIVE, k)


def test_write_run_writes_one_line_per_candidate(tmp_path):
    write_run(tmp_path / "run", TEXTS, ARCHIVE, ROWS, SCORES, "my run")
    expected = "q1 Q0 c 1 2.5 my%20run\nq1 Q0 a 2 0.1 my%20run\nq3 Q0 b 1 -3 my%20run\n"
    assert (tmp_path / "run").read_text() == expected


@pytest.mark.parametrize("name", ["run.txt", "run.gz", "run.zst", "run.zip"])
def test_round_trip_preserves_ids_order_and_scores(tmp_path, name):
    ids = pa.chunked_array([["\ufeffa", "a b", "a%20b", "a\tb\r\n"], [" ", "東京\u3000駅", '"', "007", "7"]])
    rng = np.random.default_rng(0)
    rows = rng.permuted(np.tile(np.arange(9, dtype=np.int32), (9, 1)), axis=1)
    scores = -np.sort(rng.normal(size=(9, 9)) * 10.0 ** rng.integers(-20, 20, (9, 9))).astype(np.float32)
    scores[0] = 1
    write_run(tmp_path / name, ids, ids, rows, scores, "tag")
    hits = read_run(tmp_path / name, ids, ids, 9)
    np.testing.assert_array_equal(hits[0], rows, strict=True)
    np.testing.assert_array_equal(hits[1][1:], scores[1:], strict=True)
    np.testing.assert_allclose(hits[1][0], 1, rtol=1e-6)


def test_trec_eval_order_equals_rank_order_despite_tied_scores(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.permuted(np.tile(np.arange(12), (200, 1)), axis=1)
    rows[rng.random(rows.shape) < 0.2] = -1
    values = [7.5, 1 + 1e-12, 1, np.nextafter(np.float32(1), np.float32(0)), 0, -2]
    scores = -np.sort(-rng.choice(values, rows.shape))
    archive_ids = [f"d{index}" for index in range(12)]
    write_run(tmp_path / "run", list(map(str, range(200))), archive_ids, rows, scores, "tag")
    lines = [line.split() for line in (tmp_path / "run").read_text().splitlines()]
    # trec_eval sorts by single-precision score, then by id, both descending.
    assert (
        sorted(lines, key=lambda line: (-int(line[0]), np.float32(line[4]), line[2]), reverse=True) == lines
    )
    assert [line[2] for line in lines] == [archive_ids[row] for row in rows[rows >= 0]]
    np.testing.assert_allclose([float(line[4]) for line in lines], scores[rows >= 0], rtol=2e-6, atol=1e-20)


def test_sorting_and_id_hashing_grow_linearly_with_a_shuffled_run(tmp_path, monkeypatch):
    item_counts = []
    lexsort, index_in = np.lexsort, trec.pc.index_in
    monkeypatch.setattr(trec, "_MERGE_LINES", 256)
    monkeypatch.setattr(np, "lexsort", lambda keys: item_counts.append(len(keys[0])) or lexsort(keys))
    monkeypatch.setattr(
        trec.pc, "index_in", lambda *args: item_counts.append(len(args[1])) or index_in(*args)
    )
    totals = []
    for text_count in (200, 2_000):
        ids = [f"{index:04}" for index in range(text_count)]
        lines = [f"{text_id} Q0 {ids[rank]} {rank} {-rank} x\n" for text_id in ids for rank in range(20)]
        (tmp_path / "run").write_text("".join(np.random.default_rng(0).permutation(lines)))
        assert (read_run(tmp_path / "run", ids, ids, 20)[0] == np.arange(20)).all()
        totals.append(sum(item_counts))
        item_counts.clear()
    assert totals[1] <= 12 * totals[0]


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_third_party_run_is_sorted_truncated_and_padded(tmp_path, newline):
    lines = [
        "\ufeffq1\tQ0\ta\t0\t1\tx",
        "other Q0 unknown 1 9 x",
        "",
        "  q3  0  50%  1  -1E-1  x ",
        "q1 Q0 b 2 +5.0 x",
        "q1 Q0 c 1 5 x",
        "q3 Q0 50% 2 -7 x",
    ]
    rows, scores = read_content(tmp_path, newline.join(lines))
    assert rows.tolist() == [[2, 1], [-1, -1], [3, -1]]
    np.testing.assert_allclose(scores, [[5, 5], [0, 0], [-0.1, 0]])


def test_no_candidates_make_an_empty_file(tmp_path, caplog):
    write_run(tmp_path / "run", TEXTS, ARCHIVE[:0], np.full((3, 2), -1), SCORES, "tag")
    assert (tmp_path / "run").read_bytes() == b""
    assert read_run(tmp_path / "run", TEXTS, ARCHIVE, 1)[0].tolist() == [[-1]] * 3
    assert read_content(tmp_path, "\n \n")[0].tolist() == [[-1, -1]] * 3
    assert "no line for any of these 3 texts" in caplog.text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b"q1 Q0 z 1 1 x", "not in the archive"),
        (b"q1 0 a 1", "6 fields"),
        (b"q1 Q0 a b 1 1 x", "6 fields"),
        (b"q1 Q0 a one 1 x", "rank"),
        (b"q1 Q0 a 1 0,5 x", "score"),
        (b"q1 Q0 a 1 nan x", "score"),
        (b"q1 Q0 a 1 1e99 x", "score"),
        (b"q1 Q0 \xe9 1 1 x", "UTF-8"),
    ],
)
def test_parse_error_names_file_and_line(tmp_path, line, message):
    with pytest.raises(InputError, match=f"run, line 4: .*{message}"):
        read_content(tmp_path, b"q1 Q0 a 1 1 x\n\nq2 Q0 a 1 1 x\n" + line + b"\n")


def test_missing_file_and_directory_raise_input_error(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_run(tmp_path / "run", TEXTS, ARCHIVE, 2)
    with pytest.raises(InputError, match="Name a file"):
        write_run(tmp_path, TEXTS, ARCHIVE, ROWS, SCORES, "tag")
