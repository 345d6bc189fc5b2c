"""The studies that `harness init` copies."""
