def show_price(pence):
    raise NotImplementedError
