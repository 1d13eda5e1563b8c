import errno
import os
import resource
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager

import pytest

from margrave import InputError, load, save
from margrave.atomic import atomic_write
from tests.formats.saved_models import FOLDER

SAVED = FOLDER / "format-1" / "svc.margrave"

KILLED_SAVE = """
import os, signal, sys
import numpy as np
from margrave.formats.model_file import load_table_model, save

model = load_table_model(sys.argv[1])
np.lib.format.write_array = lambda *arguments, **options: os.kill(os.getpid(), signal.SIGKILL)
save(model, sys.argv[2])
"""


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    return path


@contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_the_old_content_stays_until_the_end(old):
    with atomic_write(old) as stream:
        stream.write(b"new")
        stream.flush()
        assert old.read_text() == "old"
    assert old.read_text() == "new"
    assert list(old.parent.iterdir()) == [old]


def test_an_interrupt_leaves_nothing_behind(old):
    with pytest.raises(KeyboardInterrupt), atomic_write(old) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_save_killed_halfway_keeps_the_old_file(old):
    assert subprocess.run([sys.executable, "-c", KILLED_SAVE, SAVED, old]).returncode == -signal.SIGKILL
    assert old.read_text() == "old"


@pytest.mark.parametrize("size", [0, 100, 3000, 6000])
def test_a_save_without_room_keeps_the_old_file(old, size):
    model = load(SAVED)
    with pytest.raises(InputError, match="^Cannot write .*file: File too large.$"), room_for(size):
        save(model, old)
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_full_disk_that_shows_only_when_the_data_are_flushed_keeps_the_old_file(old, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="^Cannot write .*file: No space left on device.$"):
        save(load(SAVED), old)
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_links_and_permissions_survive(old):
    old.chmod(0o600)
    (link := old.with_name("link")).symlink_to(old)
    with atomic_write(link) as stream:
        stream.write(b"new")
    assert link.is_symlink()
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(pipe) as stream:
            stream.write(b"new")
        assert reader.read() == b"new"


@pytest.mark.parametrize(("name", "reason"), [("absent/file", "No such file"), (".", "Is a directory")])
def test_an_impossible_path_is_named(tmp_path, name, reason):
    with pytest.raises(InputError, match=f"^Cannot write .*: {reason}"), atomic_write(tmp_path / name):
        pass
