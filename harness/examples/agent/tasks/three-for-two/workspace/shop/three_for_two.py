def three_for_two(pence, count):
    raise NotImplementedError
