import shop


def find_price(prices, item):
    if item not in prices:
        raise shop.ShopError("the item is unknown")
    return prices[item]
