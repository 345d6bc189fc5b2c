from shop.three_for_two import three_for_two


def test_two_items():
    assert three_for_two(50, 2) == 100


def test_seven_items():
    assert three_for_two(50, 7) == 250
