def count_things(case, contract, scene):
    return None


def count_times(case, contract, scene):
    return None
