"""What `submit` puts in a job's folder, and what it keeps at home."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from hardmode.cli.app import app
from hardmode.runtime.errors import HardmodeError
from hardmode.runtime.files import write_files
from hardmode.runtime.state_files import state_files
from hardmode.trainer import load_config
from hardmode.trainer.checkpoints import CHECKPOINT_VERSION, GRAPH_FILE, read_checkpoint
from hardmode.trainer.shipping import pack_job, pack_resumption, shown_override
from hardmode.trainer.variants import plan_trials

HIDDEN, IGNORED, OUTSIDE = "hidden", "ignored by git", "outside this folder"
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).symlink_to(content) if isinstance(content, Path) else Path(name).write_text(content)


@pytest.fixture
def project(folder, monkeypatch):
    """Not a git repository. Its name has characters that mean something in a .gitignore."""
    (project := folder / "my [game]").mkdir()
    monkeypatch.chdir(project)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    write({"game.py": "", "levels/a.txt": "a", "../elsewhere/b.txt": "b", "../elsewhere/.netrc": ""})
    return project


def pack(*overrides, game="game:Game", vary=()):
    """The files in the job's folder, besides its config, and the reasons for those left out."""
    shutil.rmtree(job := Path("../job"), ignore_errors=True)
    job.mkdir()
    packed = pack_job(job, None, game, list(overrides), list(vary), 2)
    found = {str(file.relative_to(job)) for file in job.rglob("*") if file.is_file()} - {"hardmode-job.yaml", "game.py"}
    return found, {one.path: one.reason for one in packed[1].left_out}


def shipped_config():
    return yaml.safe_load(Path("../job/hardmode-job.yaml").read_text())


@pytest.mark.parametrize("naming", ["game.settings.levels=levels", "files=[levels]", "game.settings.a=[{b: levels}]"])
def test_a_folder_goes_without_what_is_private_in_it(naming, project):
    write({".gitignore": "*.key\n", "levels/.env": "", "levels/.svn/config": "", "levels/deep/a.key": "", ".env": ""})
    write({"levels/out.txt": Path("../../elsewhere/b.txt"), "levels/far": Path("../../elsewhere")})
    write({"levels/alias.txt": Path("../.env"), "levels/twin.txt": Path("a.txt"), "levels/__pycache__/a.pyc": ""})
    assert pack(naming) == (
        {"levels/a.txt", "levels/twin.txt"},
        {
            **dict.fromkeys(["levels/.env", "levels/.svn", "levels/alias.txt"], HIDDEN),
            **dict.fromkeys(["levels/out.txt", "levels/far"], OUTSIDE),
            "levels/deep/a.key": IGNORED,
        },
    )


@pytest.mark.parametrize(
    ("value", "reason"),
    [("private", IGNORED), ("private/a.txt", IGNORED), (".env", HIDDEN), ("../elsewhere", OUTSIDE), ("far", OUTSIDE)],
)
def test_a_setting_does_not_ship_a_private_path(value, reason, project):
    write({".gitignore": "private/\n", "private/a.txt": "", ".env": "", "far": Path("../elsewhere")})
    assert pack(f"game.settings.lobby={value}") == (set(), {value: reason})
    assert shipped_config()["game.settings.lobby"] == value


def test_files_ships_exactly_what_it_names(project):
    write({".gitignore": "*.npy\n*.key\n", "levels/.env": "", "levels/.other": "", "levels/a.key": ""})
    write({"levels/a.npy": "", "levels/.b.npy": "", "levels/far": Path("../../elsewhere")})
    assert pack("files=[levels,levels/.env,levels/*.npy,levels/far]") == (
        {"levels/a.txt", "levels/.env", "levels/a.npy", "levels/far/b.txt"},
        {**dict.fromkeys(["levels/.other", "levels/.b.npy", "levels/far/.netrc"], HIDDEN), "levels/a.key": IGNORED},
    )


@pytest.mark.parametrize(
    "rule", [{".gitignore": text} for text in ("data", "/data/", "data/*", "data/**")] + [{"data/.gitignore": "*"}]
)
def test_naming_an_ignored_folder_lifts_only_the_rule_for_the_whole_of_it(rule, project):
    write({"data/deep/a.txt": "", "data/deep/a.key": "", ".gitignore": ""} | rule)
    write({".gitignore": "*.key\n" + Path(".gitignore").read_text()})
    assert pack("game.settings.levels=data")[0] == set()
    assert pack("files=[data]")[0] == {"data/deep/a.txt"}


def test_named_paths_from_outside_arrive_where_the_settings_now_point(project):
    paths = ["../elsewhere/b.txt", str(project.parent / "elsewhere"), str(project / "levels/a.txt")]
    found, _ = pack(f"game.settings.paths={json.dumps(paths)}", "files=[../elsewhere]")
    assert found == {"_files/elsewhere/b.txt", "levels/a.txt"}
    assert shipped_config()["game.settings.paths"] == ["_files/elsewhere/b.txt", "_files/elsewhere", "levels/a.txt"]


def test_links_to_folders_are_followed_but_not_in_circles(project):
    write({"art/c.txt": "", "levels/art": Path("../art"), "art/back": Path("../levels"), "levels/up": Path("..")})
    write({"levels/gone": Path("nothing"), "levels/itself": Path("itself")})
    assert pack("files=[levels]")[0] == {"levels/a.txt", "levels/art/c.txt"}


def test_a_project_in_an_ignored_folder_still_ships(project):
    write({"../.gitignore": "my*\n*.key\n", "levels/a.key": ""})
    assert pack("game.settings.levels=levels") == ({"levels/a.txt"}, {"levels/a.key": IGNORED})


@needs_git
def test_gits_lists_outside_the_project_count(project):
    subprocess.run(["git", "init", "--quiet", ".."], check=True)
    write({"../.gitignore": "b.txt", "../.git/info/exclude": "c.txt", "../home/.config/git/ignore": "d.txt"})
    write({f"levels/{name}.txt": "" for name in "bcde"})
    assert pack("files=[levels]")[0] == {"levels/a.txt", "levels/e.txt"}
    write({"../home/.gitconfig": "[core]\nexcludesFile = ~/mine", "../home/mine": "e.txt"})
    assert pack("files=[levels]")[0] == {"levels/a.txt", "levels/d.txt"}


PATTERNS = [
    "*",
    "*.txt",
    "a.txt",
    "/a.txt",
    "sub",
    "sub/",
    "/sub",
    "sub/*",
    "sub/**",
    "sub/a.txt",
    "**/sub/b.key",
    "*/",
]
PATTERNS += [
    "top/sub",
    "top/",
    "?.key",
    "[ab].txt",
    "a.txt  ",
    "# a.txt",
    "a\\",
    "top/**/a.txt",
    "**",
    "top/*/",
    "sub/**/",
    "[z-a]",
    "[a",
]
RULES = st.lists(st.sampled_from(PATTERNS + [f"!{one}" for one in PATTERNS]), max_size=4).map("\n".join)


@needs_git
def test_nested_ignore_files_are_read_as_git_reads_them(project):
    names = [f"top/{at}{name}" for at in ("", "sub/", "sub/sub/", "other/") for name in ("a.txt", "b.key")]
    write(dict.fromkeys(names, ""))
    subprocess.run(["git", "init", "--quiet"], check=True)

    @settings(max_examples=100, deadline=None, database=None, derandomize=True)
    @given(RULES, RULES, RULES)
    @example("*.key", "!sub/", "")
    @example("*.key", "", "!b.key")
    @example("*\n!*/\n!*.txt", "", "")
    def agrees(outer, middle, inner):
        write({".gitignore": outer, "top/.gitignore": middle, "top/sub/.gitignore": inner})
        ignored = subprocess.run(["git", "check-ignore", *names], capture_output=True, text=True).stdout.split()
        assert pack("game.settings.levels=top", game="CartPole-v1")[0] == set(names) - set(ignored)

    agrees()


@pytest.mark.parametrize(
    ("game", "setting", "path"),
    [
        ("draft", "game.matches=logs/games.csv", "logs/games.csv"),
        ("arena", "game.settings.heroes=../elsewhere/b.txt", "../elsewhere/b.txt"),
        ("CartPole-v1", "warm_start.demonstrations=.play.npz", ".play.npz"),
        ("CartPole-v1", "cases={sampler: teams, settings: {model: model}}", "model/arrays.npz"),
        ("linked:Game", "seed=0", "linked.py"),
        ("game:Game", "seed=0", "rules.py"),
    ],
)
def test_a_job_that_would_miss_a_private_file_is_refused_with_the_remedy(game, setting, path, project):
    write({".gitignore": "logs\nrules.py\n*.npz", "logs/games.csv": "", ".play.npz": "", "model/arrays.npz": ""})
    write({"game.py": "import rules", "rules.py": "", "linked.py": Path("../elsewhere/b.txt"), "model/.DS_Store": ""})
    with pytest.raises(HardmodeError, match="only `files` can ship") as refusal:
        pack(setting, game=game)
    remedy = str(refusal.value).split("'")[1]
    assert remedy == f'files=["{path}"]'
    assert Path(path).name in {Path(name).name for name in pack(setting, remedy, game=game)[0]}


def test_an_ignored_module_that_the_game_can_do_without_stays(project):
    write({".gitignore": "local.py", "local.py": "", "game.py": "try: import local, extra\nexcept ImportError: pass"})
    write({"extra.py": ""})
    assert pack() == ({"extra.py"}, {"local.py": IGNORED})


@pytest.mark.parametrize(("entry", "message"), [(".", "whole project"), ("..", "whole project"), ("*.npy", "no such")])
def test_bad_entries_of_files_are_named(entry, message, project):
    with pytest.raises(HardmodeError, match=message):
        pack(f'files=["{entry}"]')


def test_each_variants_files_go(project):
    write({"other/c.txt": "", "other/.env": ""})
    assert pack(vary=["game.settings.levels=levels,other"]) == ({"levels/a.txt", "other/c.txt"}, {"other/.env": HIDDEN})


def test_submit_lists_what_goes_and_what_stays(project):
    write({"levels/.env": ""} | {f"levels/{number}.npy": "" for number in range(30)})
    command = ["submit", "game:Game", "game.settings.levels=levels", "--dry-run"]
    assert CliRunner().invoke(app, command).stdout.splitlines()[:-1] == [
        *("Files to ship:", "  game.py", "  30 files of levels/*.npy", "  levels/a.txt"),
        *("Left out:", "  levels/.env (hidden)"),
    ]
    result = json.loads(CliRunner().invoke(app, [*command, "--json"]).stdout)
    assert set(result["files"]) == {"game.py", "levels/a.txt", *(f"levels/{number}.npy" for number in range(30))}
    assert result["left_out"] == [{"path": "levels/.env", "reason": HIDDEN}]


def test_references_are_left_for_the_cluster(project, monkeypatch):
    monkeypatch.setenv("HEROES", "levels/a.txt")
    assert pack("game.settings.heroes=${env:HEROES}", game="arena") == (set(), {})
    assert shipped_config()["game.settings.heroes"] == "${env:HEROES}"


def test_a_comparisons_references_are_left_for_the_cluster(project):
    pack("game.settings.password=${env:ONLY_ON_THE_NODES}", vary=["game.settings.speed=1,2"])
    assert shipped_config()["game.settings.password"] == "${env:ONLY_ON_THE_NODES}"


def test_a_checkpoint_folder_goes_whole_and_alone(project):
    state = {"config": load_config("CartPole-v1").as_stored(), "training": {"steps": 1}}
    write_files(Path("saved"), state_files(state, CHECKPOINT_VERSION, {GRAPH_FILE: b"graph"}))
    write({".gitignore": "*.npz", "saved/.env": "", "saved/notes.txt": Path("../../elsewhere/b.txt")})
    (job := Path("../job")).mkdir()
    pack_resumption(job, "saved", [], False)
    assert read_checkpoint(job / "_checkpoint")["training"] == {"steps": 1}
    assert not {".env", "notes.txt"} & {file.name for file in job.rglob("*")}


def test_the_files_of_the_scoring_go_too(project):
    assert pack("evaluation.game_settings.levels=levels")[0] == {"levels/a.txt"}


@pytest.mark.parametrize(
    ("override", "shown"),
    [
        ("game.settings.password=hunter22", "game.settings.password=***"),
        ("game={settings: {servers: [{api_key: hunter22}]}}", "game=***"),
        ("cases.settings.url=db://me:hunter22@host", "cases.settings.url=***"),
        ("game.settings.password=${env:PASSWORD}", "game.settings.password=${env:PASSWORD}"),
        ("ppo.hidden=[8,8]", "ppo.hidden=[8,8]"),
    ],
)
def test_a_title_shows_no_secret(override, shown):
    assert shown_override(override) == shown


@pytest.mark.parametrize(
    "option", ["--tracking-uri=postgresql://me:hunter22@host/db", "--vary=game.settings.password=hunter22,hunter23"]
)
def test_a_secret_that_ray_would_show_is_refused(option, project):
    error = CliRunner().invoke(app, ["submit", "game:Game", option, "--dry-run"]).exception
    assert isinstance(error, HardmodeError)
    assert "hunter" not in str(error)


@pytest.mark.parametrize("changed", ["levels/ignored.txt", "levels/.hidden", "../elsewhere/b.txt"])
def test_compare_notices_a_change_in_a_private_file(changed, project):
    write({".gitignore": "ignored.txt", "levels/far": Path("../../elsewhere"), changed: "before"})

    def key():
        return plan_trials("CartPole-v1", ["files=[levels]"], ["ppo.epochs=1,2"], 1)[0].key

    before = key()
    assert key() == before
    write({changed: "after"})
    assert key() != before
