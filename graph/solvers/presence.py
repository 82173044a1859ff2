def check_presence(case, contract, scene):
    return None


def exists(case, contract, scene):
    return None
