"""A provider is bound to the model of its first counted attempt, since CLI defaults drift.

The bindings are additions to the record, so that no call has to search the attempts for one.
"""

from harness.canonical import Json
from harness.errors import RefusedError
from harness.record.record import Addition, add, additions
from harness.study.design import Design
from harness.study.frozen import Frozen

BINDING = "model"


class ModelChangedError(RefusedError):
    def __init__(self, provider: str, before: str, after: str) -> None:
        super().__init__(
            f"the model of {provider} has changed from {before} to {after}. Run `harness amend` to "
            f"go on: figures never pool the two, so to keep the first, set `model` in "
            f"[provider.{provider}] before you do"
        )


class Bindings:
    def __init__(self, frozen: Frozen) -> None:
        self._frozen = frozen
        self._events: list[Addition] = additions(frozen, BINDING)

    def check(self, name: str, source: Design, forecast: str | None) -> None:
        """Before a call: raise ModelChangedError if it would go to another model."""
        who = _who(name, source)
        bound, changes = self._standing(who)
        if not bound:
            return
        for change in changes:
            if change["attempt"]:
                raise ModelChangedError(name, bound["model"], change["model"])
        if forecast and bound["forecast"] and forecast != bound["forecast"]:
            if not changes:  # noted, so that an amendment can accept it
                self._add(who, "changed", None, forecast, None)
            raise ModelChangedError(name, bound["forecast"], forecast)

    def note(self, name: str, source: Design, model: str, forecast: str | None, path: str) -> None:
        """After the counted attempt at `path`: bind the provider, or record that it changed."""
        who = _who(name, source)
        bound, _ = self._standing(who)
        if not bound or bound["model"] != model:
            self._add(who, "changed" if bound else "bound", model, forecast, path)

    def models(self) -> dict[str, set[str]]:
        """For each provider, those that it has been bound to."""
        found: dict[str, set[str]] = {}
        for content in (event.content for event in self._events):
            if content["event"] == "bound":
                found.setdefault(content["provider"], set()).add(content["model"])
        return found

    def changes(self) -> list[str]:
        """Each change of model that no amendment has accepted."""
        latest = (e.content for e in self._events if e.manifest_sha256 == self._frozen.sha256)
        return [
            f"the model of {c['provider']} has changed" for c in latest if c["event"] != "bound"
        ]

    def _standing(self, who: Json) -> tuple[Json | None, list[Json]]:
        """The binding in force, and the changes since that no amendment has accepted."""
        bound, changes = None, []
        for event in self._events:
            content = event.content
            if not who.items() <= content.items():
                continue
            if content["event"] == "bound":
                bound = bound or content
            elif event.manifest_sha256 == self._frozen.sha256:
                changes.append(content)
            else:
                bound = None
        return bound, changes

    def _add(
        self, who: Json, event: str, model: str | None, forecast: str | None, path: str | None
    ) -> None:
        content = who | {"event": event, "model": model, "forecast": forecast, "attempt": path}
        add(self._frozen, BINDING, content)
        self._events = additions(self._frozen, BINDING)


def _who(name: str, source: Design) -> Json:
    """A provider that an amendment points at another model starts afresh."""
    return {"provider": name, "requested": source.config.all_providers[name].model}
