# Gymnasium's LunarLanderContinuous-v3, starting from the heuristic that comes with it. Needs the box2d extra.
game:
  id: lander
steps: 50_000

observations:
  normalise: false  # Gymnasium has scaled them

warm_start:
  enabled: true
  teacher: hardmode.trainer.games.lander:heuristic_bot
  max_steps: 10_000  # the clone is as good as the bot by then
