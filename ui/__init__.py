"""The commands, the web page and the MCP server."""

STAGES = {"glance": "Glancing", "speech": "Listening", "notes": "Observing", "forest": "Summing up"}
