"""Refuse a request that a CLI would refuse or alter, before it uses up an attempt."""

from harness.drivers.contract import Request
from harness.drivers.setup import Setup
from harness.errors import RefusedError, UnsendableError
from harness.settings import nearest

_ARGUMENT_BYTES = 128 * 1024 - 1  # Linux's limit for one argument


def vet(setup: Setup, request: Request, prompt: str) -> None:
    _vet_effort(setup)
    if (model := setup.provider.model) is not None and not (model.strip() and model.isprintable()):
        raise RefusedError(f"{model!r} is not a model's name. Change it and amend the study.")
    if fault := setup.profile.message_fault(request.system, prompt):
        raise UnsendableError(f"The {fault}.")
    values = setup.values(request)
    if len(values["schema"]) > _ARGUMENT_BYTES and "<schema>" in setup.launch(request).args:
        raise RefusedError(
            f"The schema is {len(values['schema']):,} bytes, too long for the one argument that "
            f'{setup.profile.client} takes it in. Shorten it, or set answer_mode = "direct".'
        )


def _vet_effort(setup: Setup) -> None:
    effort, catalogue = setup.provider.effort, setup.release.catalogue
    known = (catalogue.efforts if catalogue else ()) or setup.profile.settings.efforts
    if effort is not None and effort not in known:
        model = catalogue.model if catalogue else setup.profile.client
        raise RefusedError(f"{model} has no effort {effort!r}; {nearest(effort, known)}")
