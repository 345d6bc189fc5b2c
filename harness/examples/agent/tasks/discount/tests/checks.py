from shop.discount import discount


def test_a_whole_amount():
    assert discount(800, 25) == 600


def test_half_a_penny():
    assert discount(25, 50) == 13
