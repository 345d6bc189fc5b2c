from collections.abc import Mapping

from harness.canonical import Json
from harness.drivers.strict_schema import faults
from harness.study.providers import ClientRules, MessageRule, Provider
from harness.study.schema import Faults


class OpenAiClient(ClientRules):
    name = "openai-api"
    billing = "api"

    def check_provider(self, provider: Provider) -> None:
        if not (provider.model and provider.base_url and provider.api_key_env):
            raise ValueError("an openai-api provider needs model, base_url and api_key_env")

    def message_rule(self, provider: Provider, files: Mapping[str, bytes]) -> MessageRule:
        return lambda system, prompt: None

    def schema_faults(self, schema: Json) -> Faults:
        return faults(schema)
