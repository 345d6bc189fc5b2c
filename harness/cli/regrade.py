from harness.cli.common import HERE, JsonOption, StudyOption, print_json, say


def regrade(study: StudyOption = HERE, as_json: JsonOption = False) -> None:
    """Run amended checks over stored answers, and add the grades beside the originals."""
    from harness.running import regrade

    done = regrade.regrade(study)
    if as_json:
        print_json(vars(done))
        return
    say(f"Graded {done.answers:,} attempts again; {done.changed:,} differ from their receipts.")
    say(f"Added {done.path}" if done.path else "There was nothing to add.")
