import shop


def change_due(price, paid):
    if paid < price:
        raise shop.ShopError("too little was paid")
    return paid - price
