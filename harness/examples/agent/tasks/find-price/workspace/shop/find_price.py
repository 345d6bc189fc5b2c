def find_price(prices, item):
    raise NotImplementedError
