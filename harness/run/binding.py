"""A provider is bound to the model of its first counted attempt, since CLI defaults drift.

The bindings are additions to the record, so that no call has to search the attempts for one.
"""

from msgspec import to_builtins

from harness.errors import RefusedError
from harness.record.additions import BINDING, Binding, add, additions
from harness.study.design import Design
from harness.study.frozen import Frozen


class ModelChangedError(RefusedError):
    def __init__(self, provider: str, before: str | None, after: str | None) -> None:
        super().__init__(
            f"the model of {provider} has changed from {before} to {after}. To keep the first, "
            f"set `model` in [provider.{provider}]. Either way, run `harness amend` to go on. No "
            "figure mixes the answers of two models"
        )


class Bindings:
    def __init__(self, frozen: Frozen) -> None:
        self._frozen = frozen
        self._read()

    def _read(self) -> None:
        self._events = [
            (added.read_as(Binding), added.manifest_sha256 == self._frozen.sha256)
            for added in additions(self._frozen, BINDING)
        ]
        """Each with whether it came after the latest amendment."""

    def check(self, name: str, source: Design, forecast: str | None) -> None:
        """Before a call: raise ModelChangedError if it would go to another model."""
        requested = source.config.all_providers[name].model
        bound, changes = self._standing(name, requested)
        if not bound:
            return
        for change in changes:
            if change.attempt:
                raise ModelChangedError(name, bound.model, change.model)
        if forecast and bound.forecast and forecast != bound.forecast:
            if not changes:  # noted, so that an amendment can accept it
                self._add(Binding(name, requested, "changed", None, forecast, None))
            raise ModelChangedError(name, bound.forecast, forecast)

    def note(self, name: str, source: Design, model: str, forecast: str | None, path: str) -> None:
        """After the counted attempt at `path`: bind the provider, or record that it changed."""
        requested = source.config.all_providers[name].model
        bound, _ = self._standing(name, requested)
        if not bound or bound.model != model:
            self._add(
                Binding(name, requested, "changed" if bound else "bound", model, forecast, path)
            )

    def models(self) -> dict[str, set[str]]:
        """For each provider, those that it has been bound to."""
        found: dict[str, set[str]] = {}
        for binding, _ in self._events:
            if binding.event == "bound" and binding.model:
                found.setdefault(binding.provider, set()).add(binding.model)
        return found

    def changes(self) -> list[str]:
        """Each change of model that no amendment has accepted."""
        recent = (each for each, is_recent in self._events if is_recent and each.event != "bound")
        return [f"the model of {each.provider} has changed" for each in recent]

    def _standing(self, name: str, requested: str | None) -> tuple[Binding | None, list[Binding]]:
        """The binding in force, and the changes since that no amendment has accepted.

        A provider that an amendment points at another model starts afresh.
        """
        bound, changes = None, []
        for binding, is_recent in self._events:
            if (binding.provider, binding.requested) != (name, requested):
                continue
            if binding.event == "bound":
                bound = bound or binding
            elif is_recent:
                changes.append(binding)
            else:
                bound = None
        return bound, changes

    def _add(self, binding: Binding) -> None:
        add(self._frozen, BINDING, to_builtins(binding))
        self._read()
