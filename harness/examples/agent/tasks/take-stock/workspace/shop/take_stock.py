def take_stock(held, wanted):
    raise NotImplementedError
