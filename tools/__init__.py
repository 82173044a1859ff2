# Each is the function NAME in tools/NAME.py.
NAMES = (
    *("search_memory", "replay", "zoom", "read_text", "detect", "track", "transcript"),
    *("list_occurrences", "repetitions", "scan"),
)
