from harness.canonical import Json
from harness.drivers.claude.schema import faults
from harness.drivers.client import CliClient
from harness.study.schema import Faults


class ClaudeClient(CliClient):
    name = "claude"

    def schema_faults(self, schema: Json) -> Faults:
        return faults(schema)
