"""Training when to call which tool: a warm start, then GRPO. Needs the `train` extra."""
