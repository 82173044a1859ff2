STAGES = {
    "glance": "Glancing",
    "speech": "Listening",
    "tracks": "Tracking",
    "notes": "Observing",
    "forest": "Summing up",
}
