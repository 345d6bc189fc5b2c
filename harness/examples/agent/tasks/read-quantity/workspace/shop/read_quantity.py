def read_quantity(text):
    raise NotImplementedError
