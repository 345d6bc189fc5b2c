from harness.canonical import Json
from harness.drivers.client import CliClient
from harness.drivers.strict_schema import faults
from harness.study.schema import Faults


class CodexClient(CliClient):
    name = "codex"

    def schema_faults(self, schema: Json) -> Faults:
        return faults(schema)
