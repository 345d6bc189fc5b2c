import shop


def discount(pence, percent):
    return shop.divide(pence * (100 - percent), 100)
