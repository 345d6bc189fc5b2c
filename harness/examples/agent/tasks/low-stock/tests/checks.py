from shop.low_stock import low_stock


def test_in_order():
    assert low_stock({"tea": 1, "jam": 0}, 2) == ["jam", "tea"]


def test_at_the_limit():
    assert low_stock({"tea": 2}, 2) == []
