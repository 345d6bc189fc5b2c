"""The same design on other models: making it, and telling it from a design that really differs."""

from collections.abc import Mapping

from msgspec.structs import replace

from harness.errors import InputError
from harness.settings import nearest
from harness.study.config import FILE
from harness.study.design import Design
from harness.study.frozen import with_providers
from harness.study.text import decode_frozen


def graders(design: Design) -> set[str]:
    """Return the providers that review answers or judge a dialogue."""
    reviewers = design.config.review.reviewers if design.config.review else ()
    return {*reviewers, *([design.judge] if design.judge else [])}


def with_models_of(other: Design, design: Design) -> Design:
    """Return `design` with the model and the effort that `other` gives each provider."""
    theirs = other.config.all_providers
    providers = {
        name: replace(provider, model=theirs[name].model, effort=theirs[name].effort)
        for name, provider in design.config.all_providers.items()
        if name in theirs
    }
    return with_providers(design, providers)


def study_file_with(design: Design, models: Mapping[str, str]) -> bytes:
    """Return the study file with a new model for some providers. Its comments and order stay."""
    import tomlkit
    from tomlkit.items import InlineTable

    called = {design.called(trial) for trial in design.grid.values()} | graders(design)
    document = tomlkit.parse(decode_frozen(design.inputs[FILE], FILE))
    added = {}
    for name, model in models.items():
        if name not in called:
            hint = nearest(name, sorted(called))
            raise InputError(f"--model: the study calls no provider {name!r}; {hint}")
        if not model.isprintable() or len(model.split()) != 1 or model.startswith("-"):
            raise InputError(f"--model: {model!r} is not the name of a model")
        providers = document.get("provider", {})
        table = {"client": design.config.all_providers[name].client, "model": model.strip()}
        if name in providers:
            providers[name]["model"] = table["model"]
        elif isinstance(providers, InlineTable):
            providers[name] = table
        else:  # Beside dotted keys, tomlkit would put a new table above the study's own keys.
            added[name] = table
    ending = f"\n{tomlkit.dumps({'provider': added})}" if added else ""
    return (tomlkit.dumps(document) + ending).encode()
