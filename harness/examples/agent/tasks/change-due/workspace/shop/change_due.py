def change_due(price, paid):
    raise NotImplementedError
