"""The disk cache never serves old machine code, and is never needed."""

import ast
import os
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from margrave.runtime import jit

PACKAGE = Path(jit.__file__).parents[1]
CALLEE = "from margrave.runtime.jit import kernel\n@kernel\ndef inner():\n    return {}\n"
CALLER = "from margrave.runtime.jit import kernel\nfrom .callee import inner\n@kernel\ndef outer():\n    return inner()"
FULL_DISK = """
from numba.core.caching import IndexDataCacheFile
def fail(*_): raise OSError(28, "No space left on device")
IndexDataCacheFile._save_data = fail
"""


@pytest.fixture
def install(tmp_path):
    """Gives a copy of the package a callee that returns some number."""
    shutil.copytree(PACKAGE / "runtime", tmp_path / "margrave/runtime", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "margrave/__init__.py").touch()
    (tmp_path / "margrave/runtime/caller.py").write_text(CALLER)
    return lambda number: (tmp_path / "margrave/runtime/callee.py").write_text(CALLEE.format(number))


def run(folder, before=""):
    """The caller's result, and whether it had to compile."""
    script = before + "from margrave.runtime.caller import outer; print(outer())"
    environment = os.environ | {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "cache")}
    done = subprocess.run([sys.executable, "-Bc", script], env=environment, capture_output=True, text=True, check=True)
    return int(done.stdout), "compiling" in done.stderr


def test_an_upgrade_even_on_a_full_disk(install, tmp_path):
    install(1)
    assert [run(tmp_path), run(tmp_path)] == [(1, True), (1, False)]
    install(2)
    assert [run(tmp_path, FULL_DISK), run(tmp_path), run(tmp_path)] == [(2, True), (2, True), (2, False)]


def test_a_damaged_cache_is_replaced(install, tmp_path):
    install(1)
    run(tmp_path)
    for path in tmp_path.rglob("*.nb[ic]"):
        path.write_bytes(path.read_bytes()[:40])
    assert [run(tmp_path), run(tmp_path)] == [(1, True), (1, False)]


def test_kernels_use_nothing_from_files_that_the_cache_does_not_watch():
    watched = jit.compiled_sources()
    assert set(watched) == {path for path in PACKAGE.rglob("*.py") if b"margrave.runtime.jit" in path.read_bytes()}
    names = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): text for path, text in watched.items()}
    for name, text in names.items():
        foreign = {
            alias.asname or alias.name
            for node in ast.walk(ast.parse(text))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("margrave") and node.module not in names
            for alias in node.names
            if f"{node.module}.{alias.name}" not in names
        }
        for value in vars(import_module(name)).values():
            if hasattr(value, "py_func") and value.py_func.__module__ == name:
                assert not foreign.intersection(value.py_func.__code__.co_names), value
