# In this folder, after `pip install minigrid`:  hardmode check rooms.yaml && hardmode train rooms.yaml
game:
  id: rooms:Rooms
  settings: {max_cells: 16}
steps: 200_000

observations:
  ignore: [mission]  # it is text, and always the same

cases:  # naming a sampler turns the curriculum on
  sampler: polyominoes
  settings: {min_size: 6, max_size: 16}

warm_start:
  teacher: rooms:shortest_path
  max_steps: 16_384
  fade: 1  # the bot sees more than the agent
  epochs: 16
  good_return: 0.2

ppo:
  envs: 32
  epochs: 4
  learning_rate: 0.002
  entropy: 0.01
  memory: 32  # to remember where it has looked

evaluation:
  episodes: 300
  hard_episodes: 200
  points: 4
