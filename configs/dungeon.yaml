# Reach the goal of a polyomino level, seeing only its surroundings, before time runs out.
game:
  id: dungeon
  settings: {min_size: 30, max_size: 120, view: 9}
steps: 5_000_000

curriculum:
  kind: learnability  # generate levels that the agent solves about half of the time
  strength: 20
  uniform_share: 0.4
  drift: 0.4  # hard levels first; a mostly uniform end restores the agent's sense of what is usual

warm_start:
  enabled: true
  teacher: hardmode.trainer.games.dungeon:shortest_path_bot
  max_steps: 32_768  # the bot sees the whole level and the agent does not, so more cloning adds nothing
  fade: 1  # for the same reason its own play teaches more than its advice on the clone's
  epochs: 16
  good_return: 0.5  # a clone that solves fewer levels than this, and stalls, is loosened

ppo:
  envs: 256
  batch: 8192
  minibatch: 1024
  epochs: 2
  learning_rate: 3.0e-3
  gamma: 0.97
  gae_lambda: 0.9
  entropy: 0.01
  hidden: [128, 128]

evaluation:
  episodes: 2000
  hard_episodes: 2000
  curve_episodes: 2000
