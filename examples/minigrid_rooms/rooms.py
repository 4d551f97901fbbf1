"""MiniGrid rooms in the shape of hardmode's polyominoes, and a bot for them."""

import networkx
from gymnasium.spaces import Discrete
from minigrid.core.actions import Actions
from minigrid.core.constants import DIR_TO_VEC
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Goal, Wall
from minigrid.minigrid_env import MiniGridEnv


class Rooms(MiniGridEnv):
    """Walk to the green square. A case is an array of (x, y) cells: the start, the goal, then the rest."""

    def __init__(self, max_cells=16, **settings):
        mission = MissionSpace(lambda: "get to the green goal square")
        super().__init__(mission, grid_size=max_cells + 2, agent_view_size=5, see_through_walls=True, **settings)
        self.action_space = Discrete(3)  # left, right and forward; there is nothing to pick up
        self.cells = [(1, 1), (2, 1)]

    def reset(self, *, seed=None, options=None):
        if options:
            self.cells = [(x + 1, y + 1) for x, y in options["case"].tolist()]
        return super().reset(seed=seed)

    def _gen_grid(self, width, height):
        start, goal, *_ = self.cells
        self.grid = Grid(width, height)
        self.grid.grid = [Wall()] * (width * height)
        for cell in self.cells:
            self.grid.set(*cell, Goal() if cell == goal else None)
        self.agent_pos, self.agent_dir = start, self.np_random.integers(4)

        room = networkx.Graph([(cell, other) for cell in self.cells for other in around(cell) if other in self.cells])
        self.steps_to_goal = networkx.single_source_shortest_path_length(room, goal)
        self.max_steps = 3 * self.steps_to_goal[start] + 6

    def step(self, action):
        observation, reward, terminated, truncated, _ = super().step(action)
        return observation, reward, terminated, truncated, {"is_success": terminated}


def around(cell):
    """The neighbours, in the order of MiniGrid's directions."""
    return [(cell[0] + x, cell[1] + y) for x, y in DIR_TO_VEC]


def shortest_path(observation, env):
    """The bot may read the whole game, though the agent sees only what lies ahead."""
    game = env.unwrapped
    steps = [game.steps_to_goal.get(cell, 999) for cell in around(game.agent_pos)]
    if steps[game.agent_dir] == min(steps):
        return Actions.forward
    return Actions.left if steps[game.agent_dir - 1] == min(steps) else Actions.right
