"""PPO as an RLlib algorithm that moves arrays, not episodes, from runners to learners."""
