"""`harness evidence`: build and replay packages, and critique the answers' claims."""

import typer

from harness.cli.common import HERE, JsonOption, StudyOption, print_json, print_table, say, warn
from harness.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Evidence packages, and critiques of the claims.")


@app.command()
def build(study: StudyOption = HERE, as_json: JsonOption = False) -> None:
    """Write each case's package to packages/CASE.json, and say what it holds and lacks."""
    from harness.study import packages
    from harness.study.draft import drafted
    from harness.study.frozen import Frozen, is_frozen

    before = Frozen(study).design if is_frozen(study) else None
    with drafted(study, before, rebuilding=True) as draft:
        if not (rows := packages.describe(draft.design)):
            raise InputError(
                'study.toml: no case has a package; add [evidence] with corpus = "FOLDER", '
                "or a `package` column"
            )
        packages.write_packages(draft.design, study)
    for warning in draft.warnings:
        warn(f"warning: {warning}")
    if as_json:
        print_json({"packages": rows})
        return
    keys = ("case", "status", "records", "bytes", "compact_bytes")
    print_table(keys, ([row[key] for key in keys] for row in rows))
    say(f"Wrote {sum(row['built'] for row in rows)} package(s) to {study / 'packages'}.")
