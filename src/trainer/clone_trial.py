"""Whether loosening a clone would gain, for games in which nobody has said what a good return is."""

from contextlib import closing

import numpy as np

from ..runtime.arrays import Array
from .config import EvaluationConfig, TrainConfig
from .evaluation import Evaluator
from .games.batch import Player
from .policy import Policy
from .seeds import TRAINING_SEEDS
from .warm_start import LOOSEST_OUTPUT_SCALE

_EPISODES = 32
_NEAR_THE_BOT = 0.1  # as a share of the bot's lead over loose play


def _is_positive(gains: Array) -> bool:
    return bool(gains.mean() > 2 * gains.std() / np.sqrt(len(gains)))


def loosening_gains(config: TrainConfig, policy: Policy, teacher: Player, rng: np.random.Generator) -> bool:
    """Play the same training cases with the clone, its bot and a loosened copy.

    An agent that beats its bot has shown that the bot was no optimum to stay near. Otherwise loose play, which is
    worse on average, must sometimes find better episodes, and more often than luck does. Those of a clone that is
    level with its bot must be better than the bot's too.
    """
    loose = Policy(policy.state)
    loose.module.loosen(config.ppo.std, LOOSEST_OUTPUT_SCALE if loose.module.is_discrete else 1)
    on_training_cases = EvaluationConfig(max_steps=config.evaluation.max_steps)
    with closing(Evaluator(config.model_copy(update={"evaluation": on_training_cases}))) as evaluator:
        space, seeds = evaluator.space, rng.integers(TRAINING_SEEDS, size=_EPISODES)
        cases = seeds if space is None else space.uniform(space.start(rng), _EPISODES, rng)

        def returns(player: Player, rollout: int = 0) -> Array:
            return evaluator.play(player, cases, places=seeds - TRAINING_SEEDS, rollout=rollout).returns

        clone, bot, explored = returns(policy.player()), returns(teacher), returns(loose.player(rng), rollout=1)
        margin = _NEAR_THE_BOT * max(0, (bot - explored).mean())
        if _is_positive(clone - bot - margin):
            return True
        to_beat = clone if _is_positive(bot - clone - margin) else np.maximum(clone, bot)
        if not _is_positive(found := (explored - to_beat).clip(min=0)):
            return False
        return _is_positive(found - (returns(policy.player(), rollout=1) - to_beat).clip(min=0))
