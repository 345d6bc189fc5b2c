from shop.boxes_needed import boxes_needed


def test_full_boxes():
    assert boxes_needed(12, 6) == 2


def test_one_over():
    assert boxes_needed(13, 6) == 3
