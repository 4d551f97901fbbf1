# Five heroes against five on a polyomino map. One policy plays the agent's team, and a scripted bot the other.
game:
  id: arena
  settings: {heroes: null}  # or your own table of heroes
steps: 12_000_000

observations:
  normalise: false  # they are near 1 already

curriculum:
  kind: learnability  # half of the match-ups are those that a win model of the agent's own fights calls even
  strength: 4

league:
  share: 0  # raise it to play past snapshots of the agent too

warm_start:
  enabled: true
  teacher: hardmode.trainer.games.arena.env:scripted_bot
  max_steps: 262_144
  epochs: 6
  good_return: 0  # the clone is a good start, so it is never loosened

ppo:
  envs: 512
  batch: 16_384
  minibatch: 2048
  epochs: 2
  learning_rate: 1.5e-3
  gamma: 0.99
  gae_lambda: 0.9
  entropy: 0.01
  hidden: [128, 128]

evaluation:
  episodes: 2000
  hard_episodes: 2000
  curve_episodes: 1000
