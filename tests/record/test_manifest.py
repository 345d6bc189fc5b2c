import json
import os
import re

import pytest
from record.shelf import fails

from harness.api.registry import open_frozen
from harness.canonical import compact, sha256
from harness.study import manifest
from harness.study.design import CASES, RESOLVED
from harness.study.store import Files, FrozenStore

from releases import ROOT


def read(shelf, number):
    store = FrozenStore(shelf.root)
    return [manifest.read(shelf.root, each, store) for each in range(number + 1)][-1]


def test_a_manifest_gives_back_what_was_frozen(shelf):
    digest = shelf.frozen.sha256
    shelf.amended().write("frozen/inputs/.DS_Store", "")
    first, found, files = read(shelf, 0)
    assert (found, files["inputs/p.md"], first.in_process) == (digest, b"Hi", False)
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", first.created_at)
    assert read(shelf, 1)[0].amendment.previous_sha256 == digest
    attributes = [path.parent.name for path in shelf.root.rglob(".gitattributes")]
    assert attributes == ["frozen"]


def test_a_manifest_is_never_replaced_and_a_failed_write_leaves_nothing(shelf):
    design = shelf.amended().amended().frozen.design
    before = sorted(shelf.root.rglob("*"))
    with pytest.raises(OSError, match=r"not empty|exists"):
        manifest.write(shelf.root, design, manifest.describe(design, "live", False, None, None))
    assert sorted(shelf.root.rglob("*")) == before
    assert manifest.describe(design, "live", False, None, None).in_process is False


@pytest.mark.parametrize(
    "name",
    [
        "frozen/inputs/amendments",
        "frozen/amendments/01/amendments",
        "frozen/a/b/c",
        "frozen/amendments/01/inputs/p.md",
    ],
)
def test_an_unlisted_file_is_named(shelf, name):
    shelf.amended().write(name, "")
    with fails(f"^{name}: the manifest does not list it"):
        read(shelf, int("01" in name))


def test_a_manifest_that_does_not_say_so_is_not_in_process(shelf):
    assert shelf.frozen
    shelf.forge("frozen/manifest.json", lambda value: value.pop("in_process"))
    assert read(shelf, 0)[0].in_process is False


def test_a_file_of_just_the_largest_size_is_frozen(shelf, monkeypatch):
    design = shelf.frozen.design
    largest = max(entry.size for entry in design.files.entries.values())
    monkeypatch.setattr(manifest, "MAX_FILE_BYTES", largest)
    assert largest in [e.size for e in manifest.describe(design, "live", False, None, None).files]


def test_a_changed_input_is_named(shelf):
    shelf.amended().write("frozen/inputs/p.md", "Ho")
    with fails("^frozen/inputs/p.md: changed"):
        read(shelf, 0)


def test_a_designs_digest_leaves_out_how_clients_are_launched():
    files = Files.in_memory({"b": b"2", "a": b"1", "inputs/clients/claude.toml": b""}, {"b"})
    listed = [["a", sha256(b"1"), False], ["b", sha256(b"2"), True]]
    assert manifest.design_digest(files) == sha256(compact(listed))


def test_a_design_of_format_1_is_read_with_its_cases_apart():
    old = open_frozen(ROOT / "tests/records/half-run")
    resolved = json.loads((old.root / "frozen" / RESOLVED).read_bytes())
    assert json.loads(old.design.files[CASES]) == resolved.pop("cases")
    assert old.design.resolved == resolved
    assert old.manifests[0].versions == (1, 1, 1)


@pytest.mark.parametrize(
    "change",
    [
        {key: number}
        for key in ("format", "checks_version", "analysis_version")
        for number in (0, 99)
    ],
    ids=str,
)
def test_a_version_that_this_release_lacks(shelf, change):
    assert shelf.frozen
    shelf.forge("frozen/manifest.json", lambda value: value.update(change))
    cause = "its format is" if "format" in change else "it names checks or an analysis"
    with fails(f"{cause} .*upgrade trial-harness"):
        read(shelf, 0)


def test_a_manifest_of_the_wrong_shape_fails_verification(shelf):
    shelf.amended().forge("frozen/manifest.json", lambda value: value.update(mode="dry"))
    with fails("^frozen/manifest.json: mode"):
        read(shelf, 0)
    shelf.forge("frozen/manifest.json", lambda value: value.update(mode="live"))
    os.rename(shelf / "frozen/amendments/01", shelf / "frozen/amendments/02")
    with fails("amendments/01/: it is not a plain folder"):
        read(shelf, 1)
