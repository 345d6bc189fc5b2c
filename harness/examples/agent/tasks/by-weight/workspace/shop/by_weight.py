def by_weight(pence_per_kilo, grams):
    raise NotImplementedError
