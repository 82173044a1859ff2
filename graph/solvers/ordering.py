def order(case, contract, scene):
    return None
