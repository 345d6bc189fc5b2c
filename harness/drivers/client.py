"""A client, as the registry lists it."""

from collections.abc import Mapping

from harness.drivers.profile import load_profile
from harness.drivers.streams.allowlist import load_allowlist
from harness.study.providers import ClientRules, MessageRule, Provider


class CliClient(ClientRules):
    billing = "subscription"

    def check_provider(self, provider: Provider) -> None:
        if provider.base_url or provider.api_key_env:
            raise ValueError('base_url and api_key_env go with client = "openai-api" only')

    def message_rule(self, provider: Provider, files: Mapping[str, bytes]) -> MessageRule:
        profile, allowlist = data_files(provider)
        load_allowlist(files[allowlist], allowlist)
        return load_profile(files[profile], profile, provider.profile).message_fault


def data_files(provider: Provider) -> tuple[str, str]:
    """A CLI's launch profiles and its allowlist, by their paths in a study."""
    return f"clients/{provider.client}.toml", f"allowlists/{provider.client}.json"
