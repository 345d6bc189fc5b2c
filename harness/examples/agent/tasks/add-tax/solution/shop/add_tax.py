import shop


def add_tax(pence, percent):
    return shop.divide(pence * (100 + percent), 100)
