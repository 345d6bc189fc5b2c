from shop.show_price import show_price


def test_pounds():
    assert show_price(305) == "3.05"


def test_pence_alone():
    assert show_price(7) == "0.07"
