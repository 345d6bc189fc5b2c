import shop


def mean_sale(amounts):
    return shop.divide(sum(amounts), len(amounts))
