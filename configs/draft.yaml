# Pick heroes in turn with an opponent. A win model of a match log gives the reward: add game.matches=FILE.
game:
  id: draft
steps: 2_000_000

curriculum:
  kind: hardest  # half of the opponents come from the team sampler, tilted towards those the agent does worst against
  strength: 25

warm_start:
  enabled: true
  teacher: hardmode.trainer.games.draft:greedy_bot
  max_steps: 400_000
  epochs: 6
  learning_rate: 0.3
  good_return: 0  # the clone is a good start, so it is never loosened

ppo:
  envs: 1024
  batch: 10_240
  minibatch: 2048
  epochs: 2
  learning_rate: 0.02
  gamma: 1
  gae_lambda: 0.9
  hidden: []  # linear, as the greedy rule is; a hidden layer learns more of the win model's errors

evaluation:
  episodes: 2000
  hard_episodes: 2000
  curve_episodes: 2000
