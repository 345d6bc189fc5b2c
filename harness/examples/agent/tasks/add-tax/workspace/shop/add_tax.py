def add_tax(pence, percent):
    raise NotImplementedError
