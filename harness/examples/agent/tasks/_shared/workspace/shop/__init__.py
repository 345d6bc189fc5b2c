"""A small shop's till. Amounts are in pence."""


class ShopError(Exception):
    pass


def divide(amount, by) -> int:
    return (2 * amount + by) // (2 * by)
