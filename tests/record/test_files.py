import errno
import hashlib
import os

import pytest
from record.shelf import fails

from harness import files


@pytest.mark.parametrize("name", [".DS_Store", ".gitkeep", "._a", ".tmp-1"])
def test_litter_is_not_listed(tmp_path, name):
    for each in (name, "b", ".a"):
        (tmp_path / each).touch()
    assert files.list_folder(tmp_path, ".") == [".a", "b"]


def test_only_a_folder_that_could_be_a_case_may_have_the_name_of_litter(tmp_path):
    for name in ("a~", "~$a", ".tmp-1"):
        (tmp_path / name).mkdir()
    assert files.list_folder(tmp_path, ".") == ["a~"]


@pytest.mark.parametrize("number", [errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.ENOSPC])
def test_only_a_refusal_to_link_is_blamed_on_the_kind_of_disk(monkeypatch, number):
    def refuse(*_):
        raise OSError(number, "refused")

    monkeypatch.setattr(os, "link", refuse)
    with pytest.raises(OSError, match="refused" if number == errno.ENOSPC else "no hard links"):
        files.link("a", "b")


def test_a_file_is_published_once_and_leaves_nothing_else(tmp_path):
    files.publish(tmp_path, "a", b"first")
    with pytest.raises(FileExistsError):
        files.publish(tmp_path, "a", b"second")
    with pytest.raises(FileExistsError):
        files.write_synced(tmp_path / "a", b"third")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a", b"first")]
    assert not (tmp_path / "a").stat().st_mode & 0o111


def test_short_reads_and_writes_lose_nothing(tmp_path, monkeypatch):
    read, write = os.read, os.write
    with monkeypatch.context() as patch:
        patch.setattr(os, "read", lambda handle, size: read(handle, min(size, 3)))
        patch.setattr(os, "write", lambda handle, data: write(handle, data[:3]))
        files.publish(tmp_path, "a", b"0123456789")
        assert files.read_plain(tmp_path / "a") == b"0123456789"


@pytest.mark.parametrize(("now", "read"), [(b"01", b"01"), (b"0123456789", b"0123")])
def test_a_file_that_changes_size_while_it_is_read(tmp_path, monkeypatch, now, read):
    (tmp_path / "a").write_bytes(b"0123")
    real = os.read

    def slowly(handle, size):
        (tmp_path / "a").write_bytes(now)
        return real(handle, min(size, 3))

    with monkeypatch.context() as patch:
        patch.setattr(os, "read", slowly)
        assert files.read_plain(tmp_path / "a") == read


def test_only_a_regular_file_of_a_sane_size_is_read(tmp_path, monkeypatch):
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", 256 * 1024 * 1024 + 1)
    (tmp_path / "link").symlink_to("huge")
    os.mkfifo(tmp_path / "fifo")
    causes = {"huge": "larger than 256 MiB", "link": "a link", "fifo": "regular", "gone": "No such"}
    before = os.listdir("/dev/fd")
    for name, cause in causes.items():
        with fails(f"^{name}: .*{cause}"):
            files.read_recorded(tmp_path, name)
    assert os.listdir("/dev/fd") == before
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 2)
    (tmp_path / "just").write_bytes(b"ab")
    assert files.read_recorded(tmp_path, "just") == b"ab"


def test_a_top_folder_is_made_once_even_in_a_race(tmp_path, monkeypatch):
    files.make_top_folder(tmp_path / "top")
    monkeypatch.setattr("pathlib.Path.exists", lambda path: False)
    files.make_top_folder(tmp_path / "top")
    assert (tmp_path / "top/.gitattributes").read_bytes() == files.GIT_FILES[".gitattributes"]


def test_git_attributes_may_be_absent_but_not_altered(tmp_path):
    files.check_git_files(tmp_path, ".")
    (tmp_path / ".gitattributes").write_bytes(b"* text\n")
    with fails("gitattributes: changed"):
        files.check_git_files(tmp_path, ".")


def test_the_bytes_of_a_sealed_file():
    body = b'  "a": 1\n}\n'
    digest = hashlib.sha256(body).hexdigest().encode()
    assert files.seal({"a": 1}) == b'{\n  "seal": "%b",\n%b' % (digest, body)


@pytest.mark.parametrize("value", [{"a": 1}, {"a": "\ud800"}])
def test_a_seal_covers_every_byte(value):
    data = files.seal(value)
    assert files.unseal(data, "a") == value
    for place in range(len(data)):
        changed = data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]
        with fails("^a: changed since"):
            files.unseal(changed, "a")
        with fails("^a: changed since"):
            files.unseal_as(dict, changed, "a")


@pytest.mark.parametrize("body", [b"junk", b'"a": ' + b"[" * 100_000], ids=len)
def test_a_true_seal_on_something_that_is_no_json(body):
    digest = hashlib.sha256(body).hexdigest().encode()
    with fails("^a: not valid JSON"):
        files.unseal(b'{\n  "seal": "' + digest + b'",\n' + body, "a")


def test_converted_line_endings_fail_and_are_called_that():
    unix, dos = b"a\nb\n", b"a\r\nb\r\n"
    with fails("only its line endings"):
        files.unseal(files.seal({"a": 1}).replace(b"\n", b"\r\n"), "a")
    for recorded, found, cause in ((unix, dos, "only"), (dos, unix, "only"), (unix, b"a", "chang")):
        with fails(f"^a: {cause}"):
            files.check_digest(found, hashlib.sha256(recorded).hexdigest(), "a")
        assert files.same_but_for_line_endings(recorded, found) == (cause == "only")
