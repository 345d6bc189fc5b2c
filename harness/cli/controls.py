import typer

from harness.cli.common import HERE, JsonOption, StudyOption, print_json, say


def controls(study: StudyOption = HERE, as_json: JsonOption = False) -> None:
    """Run the synthetic regression controls against the allowlists in force."""
    from harness.api.clients import in_force
    from harness.streams.controls import run_controls
    from harness.study.providers import BUILT_IN

    clients = in_force(study)
    results = run_controls({each.client: clients.allowlist(each) for each in BUILT_IN.values()})
    failed = [result for result in results if not result.passed]
    if as_json:
        print_json([vars(result) for result in results])
    else:
        for result in results:
            verdict = "ok    " if result.passed else "FAILED"
            found = "" if result.passed else f", but got {result.found}"
            say(f"{verdict} {result.client}: {result.name} is {result.expected}{found}")
        say(f"{len(results) - len(failed)} of {len(results)} controls hold.")
    raise typer.Exit(bool(failed))
