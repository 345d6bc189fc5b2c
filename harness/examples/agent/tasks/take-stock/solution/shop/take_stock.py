import shop


def take_stock(held, wanted):
    if wanted > held:
        raise shop.ShopError("there is not enough")
    return held - wanted
