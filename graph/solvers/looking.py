def weigh_options(case, contract, state, reading):
    return reading
