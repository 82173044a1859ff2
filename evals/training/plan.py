"""What a training run is asked to do. Quick to import."""

from pydantic import BaseModel, Field


class TrainingPlan(BaseModel):
    steps: int = Field(default=200, ge=1, description="updates of the weights")
    questions: int = Field(default=4, ge=1, description="questions in each step")
    group: int = Field(default=8, ge=2, description="rollouts of each question")
    call_cost: float = Field(default=0.0, ge=0, le=1, description="reward lost for each tool call")
    learning_rate: float = Field(default=1e-5, gt=0, le=1, description="AdamW's, held constant")
    rank: int = Field(default=16, ge=1, description="of the LoRA adapter")
    max_tokens: int = Field(default=1024, ge=8, description="the longest reply")
    holdout: int = Field(default=0, ge=0, description="videos kept unseen, to measure reward on")
    seed: int = Field(default=0, ge=0, lt=2**32, description="for sampling and the order")
