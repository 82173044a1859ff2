"""Training when to call which tool, by GRPO on a LoRA adapter. Needs the `train` extra."""
