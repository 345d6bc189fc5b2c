"""The arms of an agent study, as they bear on a task: what each removes, adds and says."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from harness.kinds.agent.source.lines import text_of
from harness.kinds.agent.tasks import in_arm, overlay_of, read_tree
from harness.kinds.agent.trees import Tree, matches
from harness.kinds.agent.withholding import Withholder
from harness.study.config import FILE, Arm, Config
from harness.study.design import Design
from harness.study.inputs import Inputs


@dataclass(frozen=True)
class Arms:
    settings: Mapping[str, Arm]
    """By name. A study without arms has one, whose name is empty."""
    overlays: Mapping[str, Tree]
    prompts: Mapping[str, str]
    """The text of each prompt and system prompt that some arm sends, by its file."""

    @classmethod
    def of(cls, config: Config, overlays: Mapping[str, Tree], inputs: Inputs) -> "Arms":
        settings = config.arms or {"": Arm()}
        files = (file for name in settings for file in config.templates(name or None) if file)
        prompts = {file: inputs.text(file, FILE, config.encoding) for file in files}
        return cls(settings, {name: overlays.get(name, {}) for name in settings}, prompts)

    @classmethod
    def in_working_copy(cls, config: Config, inputs: Inputs, withholder: Withholder) -> "Arms":
        """An overlay may still be empty here, as in a new study of a project with no notes."""
        places = {name: arm.overlay.rstrip("/") for name, arm in config.arms.items() if arm.overlay}
        overlays = {
            name: withholder.overlay(place, read_tree(inputs.root, place))
            for name, place in places.items()
        }
        return cls.of(config, overlays, inputs)

    def are_those_of(self, design: Design) -> bool:
        """Say whether a frozen design gives an agent the same files and prompts."""
        earlier = design.config.arms or {"": Arm()}
        files = [(arm.remove, self.overlays[name]) for name, arm in self.settings.items()]
        if files != [(arm.remove, overlay_of(design, name)) for name, arm in earlier.items()]:
            return False
        return self.prompts == {f: design.text(f) for f in self.prompts if f in design.inputs}

    def starts(self, workspace: Tree) -> dict[str, Tree]:
        """Return the files that an agent starts with, in each arm that is unlike any before."""
        found: dict[str, Tree] = {}
        for name, arm in self.settings.items():
            if (start := in_arm(workspace, arm, self.overlays[name])) not in found.values():
                found[name] = start
        return found

    def any_removes(self, path: str) -> bool:
        return any(matches(path, arm.remove) for arm in self.settings.values())

    def in_every_arm(self, workspace: Tree) -> Tree:
        return {path: file for path, file in workspace.items() if not self.any_removes(path)}

    @cached_property
    def texts(self) -> dict[str, str]:
        """All that the arms add to a task, by the place of each file in the study."""
        texts = dict(self.prompts)
        for name, arm in self.settings.items():
            folder = (arm.overlay or "").rstrip("/")
            texts |= {
                f"{folder}/{path}": text_of(file) for path, file in self.overlays[name].items()
            }
        return texts
