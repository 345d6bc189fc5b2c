from shop.mean_sale import mean_sale


def test_a_whole_amount():
    assert mean_sale([100, 300]) == 200


def test_half_a_penny():
    assert mean_sale([100, 101]) == 101
