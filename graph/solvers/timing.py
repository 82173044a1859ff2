def when(case, contract, scene):
    return None
