import pytest
from drivers.agents.audits import need_sandboxes


@pytest.fixture(autouse=True)
def _sandboxes(request):
    if request.node.get_closest_marker("cli"):
        need_sandboxes()
