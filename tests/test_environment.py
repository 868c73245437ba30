"""Behaviour that depends on the process environment: variables, permissions, encodings and extras."""

import importlib.util
import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core import caching

import re3sum
from re3sum.errors import InputError
from re3sum.threads import get_thread_count

TORCHRUN = {"TORCHELASTIC_RUN_ID": "test", "LOCAL_WORLD_SIZE": "2"}


def run_python(script, **variables):
    environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)


@pytest.mark.parametrize(
    ("setting", "variables", "expected"),
    [("", {}, 8), ("1", {}, 1), ("2,1", {}, 2), ("1", TORCHRUN, 4), ("", TORCHRUN, 4), ("3", TORCHRUN, 3)],
)
def test_thread_count(setting, variables, expected, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    for name, value in (variables | {"OMP_NUM_THREADS": setting}).items():
        monkeypatch.setenv(name, value)
    assert get_thread_count() == expected


@pytest.mark.parametrize("setting", ["0", "-1", "many"])
def test_an_invalid_thread_count_names_the_variable(setting, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    with pytest.raises(InputError, match="OMP_NUM_THREADS"):
        get_thread_count()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
@pytest.mark.parametrize(("mode", "is_cached"), [(0o700, True), (0o777, False)])
def test_kernels_compile_without_a_writable_package_or_home(mode, is_cached, tmp_path, monkeypatch):
    def deny_access(_):
        raise PermissionError

    for locator in caching.InTreeCacheLocator, caching.UserWideCacheLocator:
        monkeypatch.setattr(locator, "ensure_cache_path", deny_access)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    cache_directory = tmp_path / f"re3sum-numba-{os.getuid()}"
    cache_directory.mkdir()
    cache_directory.chmod(mode)
    module_path = tmp_path / "kernel.py"
    module_path.write_text(
        "from re3sum.kernels import compile_kernel\n@compile_kernel()\ndef add_one(x): return x + 1"
    )
    spec = importlib.util.spec_from_file_location("kernel", module_path)
    monkeypatch.setitem(sys.modules, "kernel", module := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    assert module.add_one(1) == 2
    assert any(cache_directory.rglob("*.nbi")) == is_cached


def test_every_cached_kernel_uses_compile_kernel():
    source_paths = Path(re3sum.__file__).parent.rglob("*.py")
    matches = [path.name for path in source_paths if re.search(rb"\bcache=True", path.read_bytes())]
    assert matches == ["kernels.py"]


def test_telemetry_is_disabled_before_its_libraries_load():
    script = """
import os, sys, re3sum
assert "onnxruntime" not in sys.modules
from huggingface_hub import constants
print(os.environ["ORT_DISABLE_TELEMETRY"], constants.HF_HUB_DISABLE_TELEMETRY)
"""
    result = run_python(script, ORT_DISABLE_TELEMETRY=None, HF_HUB_DISABLE_TELEMETRY=None)
    assert result.stdout.split() == [b"1", b"True"]


def test_output_is_utf8_and_the_exit_is_silent():
    """onnx's nanobind types report leaks at exit if the garbage collector cannot free them."""
    script = """
import sys, onnx
from re3sum.cli.main import cli, main
cli.command("greet")(lambda: print("\\u6771\\u4eac"))
sys.argv[1:] = ["greet"]
main()
"""
    result = run_python(script, PYTHONIOENCODING="cp1252")
    assert (result.stdout.decode().strip(), result.stderr) == ("東京", b"")


def test_a_missing_wikipedia_extra_names_the_pip_command(pipeline, monkeypatch):
    monkeypatch.setitem(sys.modules, "mwparserfromhell", None)
    for name in [name for name in sys.modules if re.fullmatch(r"re3sum\.\w+\.wiki(pedia|text)", name)]:
        monkeypatch.delitem(sys.modules, name)
    assert 'pip install ".[wikipedia]"' in pipeline("data", "wikipedia", "a.xml", "b.xml", code=2).stderr
