STAGES = {"glance": "Glancing", "speech": "Listening", "notes": "Observing", "forest": "Summing up"}
