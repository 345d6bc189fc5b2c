import shop


def read_quantity(text):
    if not text.isdecimal():
        raise shop.ShopError("that is no quantity")
    return int(text)
