def discount(pence, percent):
    raise NotImplementedError
