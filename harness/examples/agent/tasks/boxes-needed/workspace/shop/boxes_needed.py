def boxes_needed(items, per_box):
    raise NotImplementedError
