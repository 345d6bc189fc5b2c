from unittest import TestCase

from shop import ShopError
from shop.read_quantity import read_quantity


def test_digits():
    assert read_quantity("12") == 12


def test_a_word():
    TestCase().assertRaises(ShopError, read_quantity, "two")
