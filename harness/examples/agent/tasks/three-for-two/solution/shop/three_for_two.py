def three_for_two(pence, count):
    return pence * (count - count // 3)
