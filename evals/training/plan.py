"""What a training run is asked to do. Quick to import."""

from pydantic import BaseModel, Field

CHECKPOINT = "checkpoint.pt"


class TrainingPlan(BaseModel):
    warm_steps: int = Field(default=50, ge=1, description="supervised updates, with --teacher")
    warm_rate: float = Field(default=1e-4, gt=0, le=1, description="their first learning rate")
    steps: int = Field(default=200, ge=0, description="updates by GRPO")
    questions: int = Field(default=4, ge=1, description="questions in each of those")
    group: int = Field(default=8, ge=2, description="rollouts of each question")
    call_cost: float = Field(default=0.0, ge=0, le=1, description="reward lost for each tool call")
    shuffle_rewards: bool = Field(default=False, description="a control, which should not learn")
    learning_rate: float = Field(default=1e-5, gt=0, le=1, description="GRPO's, held constant")
    rank: int = Field(default=16, ge=1, description="of the LoRA adapter")
    max_tokens: int = Field(default=1024, ge=8, description="the longest reply")
    turns: int = Field(default=32, ge=1, description="replies within which to answer")
    holdout: int = Field(default=0, ge=0, description="videos kept unseen, to measure reward on")
    seed: int = Field(default=0, ge=0, lt=2**32, description="for sampling and the order")
