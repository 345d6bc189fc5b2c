"""The reversible compact form of a package."""


def compress(package: bytes) -> bytes:
    raise NotImplementedError


def expand(packet: bytes) -> bytes:
    raise NotImplementedError
