def mean_sale(amounts):
    raise NotImplementedError
