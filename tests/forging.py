"""Studies that no freeze would have made, but whose seals and digests are right."""

import json

from harness.canonical import sha256
from harness.files import seal
from harness.study.manifest import design_digest
from harness.study.store import Entry, Files


def forge(study, files, copies=None):
    """Put files in its freeze. `copies` lists further paths for the content of any of those."""
    value = json.loads((study / "frozen/manifest.json").read_bytes())
    del value["seal"]
    entries = {each["path"]: each for each in value["files"]}
    for number, (path, data) in enumerate(files.items()):
        place = path if path in entries else f"extra-{number}"
        study.write(f"frozen/{place}", data)
        entries[path] = {
            "path": path,
            "size": len(data),
            "sha256": sha256(data),
            "stored_at": place,
        }
    for path, others in (copies or {}).items():
        entries |= {other: entries[path] | {"path": other} for other in others}
    value["files"] = list(entries.values())
    value["design_sha256"] = design_digest(Files({p: Entry(**e) for p, e in entries.items()}, None))
    return study.write("frozen/manifest.json", seal(value))
