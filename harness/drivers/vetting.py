"""Refuse a request that a CLI would refuse or alter, before it uses up an attempt."""

from harness.drivers.contract import Request
from harness.drivers.setup import Setup
from harness.errors import RefusedError
from harness.settings import nearest

_ARGUMENT_BYTES = 128 * 1024 - 1  # Linux's limit for one argument
_BOM = "\ufeff"


def vet(setup: Setup, request: Request, prompt: str) -> None:
    _vet_effort(setup)
    if (model := setup.provider.model) is not None and not (model.strip() and model.isprintable()):
        raise RefusedError(f"{model!r} is not a model's name. Change it and amend the study.")
    for name, fault in (
        ("prompt", prompt_fault(setup, prompt)),
        ("system prompt", _unencodable(request.system)),
    ):
        if fault:
            raise RefusedError(f"The {name} {fault}. Change it and amend the study.")
    values = setup.values(request)
    if len(values["schema"]) > _ARGUMENT_BYTES and "<schema>" in setup.launch(request).args:
        raise RefusedError(
            f"The schema is {len(values['schema']):,} bytes, too long for the one argument that "
            f'{setup.profile.client} takes it in. Shorten it, or set answer_mode = "direct".'
        )


def prompt_fault(setup: Setup, prompt: str) -> str | None:
    """The end of a sentence on why this text cannot be sent as it is, if it cannot."""
    client, most = setup.profile.client, setup.profile.settings.max_prompt_characters
    if not prompt.strip():
        return "is blank"
    if len(prompt) > most:
        return f"has {len(prompt):,} characters, and {client} takes at most {most:,}"
    if prompt.startswith(_BOM):
        return "starts with a byte order mark (U+FEFF), which a CLI may drop"
    return _unencodable(prompt)


def _unencodable(text: str) -> str | None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        return f"holds a lone surrogate at character {error.start + 1:,}, which is not text"
    return None


def _vet_effort(setup: Setup) -> None:
    effort, catalogue = setup.provider.effort, setup.release.catalogue
    known = (catalogue.efforts if catalogue else ()) or setup.profile.settings.efforts
    if effort is not None and effort not in known:
        model = catalogue.model if catalogue else setup.profile.client
        raise RefusedError(f"{model} has no effort {effort!r}; {nearest(effort, known)}")
