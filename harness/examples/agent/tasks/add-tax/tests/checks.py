from shop.add_tax import add_tax


def test_a_whole_amount():
    assert add_tax(1000, 20) == 1200


def test_half_a_penny():
    assert add_tax(10, 5) == 11
