"""Reaching a model.

`client.py` says what a client is, and `protocol.py` what its driver does: prepare, open a session,
send a turn, give a verdict. `pool.py` picks the driver for each provider. All that is particular
to a client lies in its own folder, and only `api/registry.py` imports those. The rest is shared.
"""
