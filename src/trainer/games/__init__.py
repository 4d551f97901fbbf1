"""The bundled games. Importing this package registers them with Gymnasium."""

import gymnasium


def _register(name: str, module: str) -> str:
    game_id, prefix = f"hardmode/{name}-v0", f"{__name__}.{module}:{name}"
    gymnasium.register(game_id, entry_point=f"{prefix}Env", vector_entry_point=f"{prefix}VectorEnv")
    return game_id


DUNGEON_ID = _register("Dungeon", "dungeon")
DRAFT_ID = _register("Draft", "draft")
ARENA_ID = _register("Arena", "arena.env")
