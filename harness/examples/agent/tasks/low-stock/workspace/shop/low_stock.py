def low_stock(counts, least):
    raise NotImplementedError
