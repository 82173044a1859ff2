def summary(case, contract, scene):
    return None
