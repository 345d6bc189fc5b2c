import os
import re

import pytest
from record.shelf import fails

from harness.study import manifest


def test_a_manifest_gives_back_what_was_frozen(shelf):
    digest = shelf.frozen.sha256
    shelf.amended().write("frozen/inputs/.DS_Store", "")
    read, found, files = manifest.read(shelf.root, 0)
    assert (found, files["inputs/p.md"], read.in_process) == (digest, b"Hi", False)
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{3}Z", read.created_at)
    assert manifest.read(shelf.root, 1)[0].amendment.previous_sha256 == digest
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
    "name", ["frozen/inputs/amendments", "frozen/amendments/01/amendments", "frozen/a/b/c"]
)
def test_an_unlisted_file_is_named(shelf, name):
    shelf.amended().write(name, "")
    with fails(f"^{name}: the manifest does not list it"):
        manifest.read(shelf.root, int("01" in name))


def test_a_changed_input_is_named(shelf):
    shelf.amended().write("frozen/inputs/p.md", "Ho")
    with fails("^frozen/inputs/p.md: changed"):
        manifest.read(shelf.root, 0)


def test_a_manifest_of_the_wrong_shape_fails_verification(shelf):
    shelf.amended().forge("frozen/manifest.json", lambda value: value.update(mode="dry"))
    with fails("^frozen/manifest.json: mode"):
        manifest.read(shelf.root, 0)
    os.rename(shelf / "frozen/amendments/01", shelf / "frozen/amendments/02")
    with fails("amendments/01/: it is not a plain folder"):
        manifest.read(shelf.root, 1)
