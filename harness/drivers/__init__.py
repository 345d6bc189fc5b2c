"""Reaching a model: environment, login and process lifetime, one module per client."""
