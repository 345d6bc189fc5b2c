from unittest import TestCase

from shop import ShopError
from shop.change_due import change_due


def test_exact_money():
    assert change_due(250, 250) == 0


def test_too_little():
    TestCase().assertRaises(ShopError, change_due, 250, 200)
