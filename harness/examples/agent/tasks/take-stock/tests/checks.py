from unittest import TestCase

from shop import ShopError
from shop.take_stock import take_stock


def test_the_last_one():
    assert take_stock(1, 1) == 0


def test_not_enough():
    TestCase().assertRaises(ShopError, take_stock, 2, 3)
