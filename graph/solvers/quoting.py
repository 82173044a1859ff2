def quote(case, contract, scene):
    return None
