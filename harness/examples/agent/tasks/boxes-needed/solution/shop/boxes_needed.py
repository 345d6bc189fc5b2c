def boxes_needed(items, per_box):
    return -(-items // per_box)
