"""The bundled games. Importing this package registers them with Gymnasium."""

import gymnasium

DUNGEON_ID = "hardmode/Dungeon-v0"

gymnasium.register(
    DUNGEON_ID,
    entry_point=f"{__name__}.dungeon:DungeonEnv",
    vector_entry_point=f"{__name__}.dungeon:DungeonVectorEnv",
)
