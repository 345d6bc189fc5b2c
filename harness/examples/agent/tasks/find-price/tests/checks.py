from unittest import TestCase

from shop import ShopError
from shop.find_price import find_price


def test_a_known_item():
    assert find_price({"tea": 180}, "tea") == 180


def test_an_unknown_item():
    TestCase().assertRaises(ShopError, find_price, {}, "tea")
