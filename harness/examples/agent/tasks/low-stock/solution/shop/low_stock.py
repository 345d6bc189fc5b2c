def low_stock(counts, least):
    return sorted(item for item, count in counts.items() if count < least)
