from shop.by_weight import by_weight


def test_a_whole_amount():
    assert by_weight(400, 250) == 100


def test_half_a_penny():
    assert by_weight(250, 50) == 13
