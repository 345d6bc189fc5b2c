import shop


def by_weight(pence_per_kilo, grams):
    return shop.divide(pence_per_kilo * grams, 1000)
