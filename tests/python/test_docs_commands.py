"""The commands of the README and docs/ run, page by page, with tiny models under the Hub's names."""

import contextlib
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import transformers
import yaml
from support import data, images, language_models, models
from support.daemons import free_ports
from support.hub import Hub
from support.manual import PAGES, Shell, blocks, commands_in, files_in
from support.program import HONE, ROOT, hone

COMMANDS = {page: commands for page, text in PAGES.items() if (commands := commands_in(text))}

BUILDS = "It builds or installs."
CLOUD = "It needs a cloud, or Kubernetes."
CLUSTER = "It needs a cluster."
DOCKER = "It needs Docker."
GPU = "It needs a GPU."
TRACKER = "A tracker takes too long to start. test_trackers_*.py run them."

# By page and by how they start. These are only checked for their flags, keys and files.
NOT_RUN = {
    "README.md": {"./dev test": BUILDS},
    "clusters.md": {"hone sweep": CLUSTER, "hone experiment create": CLUSTER},
    "deploy.md": {"./dev package": BUILDS, "micromamba": BUILDS, "docker": DOCKER, "hone deploy": CLOUD},
    "development.md": {"micromamba create": BUILDS, "cmake": BUILDS},
    "gpu.md": {"./dev test gpu": GPU, "tools/try-gpu.sh": GPU},
    "library.md": {"./dev": BUILDS, "build/examples/": "test_library_examples.py runs these programs."},
    "performance.md": {"hone train": "It takes minutes, on a public data set."},
    "processes.md": {
        "srun": CLUSTER,
        "torchrun --nnodes 2": CLUSTER,
        "mpirun -np 16": "That is too many processes. test_launchers.py runs two.",
    },
    "python-client.md": {"pip install": BUILDS},
    "storage.md": {"hone train s3://": CLOUD},
    "trackers.md": {
        "hone train reviews.csv logging.mlflow=": TRACKER,
        "hone train reviews.csv logging.wandb=": TRACKER,
        "hone track runs/reviews logging.clearml=": TRACKER,
    },
    "ui.md": {"cd web && npm ci": BUILDS, "HONE_SERVER=127.0.0.1:8080 npm run": BUILDS, "npm run": BUILDS},
}

# Words that are added to a command, to save time.
ONE_TRIAL, TWO_TRIALS, TWO_STEPS = "searcher.max_trials=1", "searcher.max_trials=2", "trainer.max_steps=2"
SHORTENED = {
    "README.md": {"./hone sweep": TWO_TRIALS, "./hone experiment create": TWO_TRIALS},
    "models.md": {"hone train": TWO_STEPS},
    "optimizers.md": {"hone train": TWO_STEPS},
    "privacy.md": {"hone train": TWO_STEPS},
    "python-callbacks.md": {"hone sweep": ONE_TRIAL},
    "python-pytorch.md": {"hone sweep": ONE_TRIAL},
    "python.md": {"hone sweep": TWO_TRIALS, "hone experiment create": TWO_TRIALS},
    "search.md": {"hone sweep search.yaml output=": TWO_TRIALS},
    "server.md": {"hone experiment create": ONE_TRIAL},
    "tasks.md": {"hone train": TWO_STEPS, "python3 examples/images/draw.py": "--count 3"},
}

# What a page takes for granted.
A_SERVER = ["hone server --home ~/hone &", "export HONE_TOKEN=$(cat ~/hone/admin.token)"]
BEFORE = {
    "commands.md": ["hone train reviews.csv output=runs/tickets"],
    "determined.md": A_SERVER,
    "python.md": A_SERVER,
    "ui.md": ["hone train reviews.csv", "cp -r runs ~/results"],
}

# The files that pages name and do not show.
FILES = {
    "notes.txt": "\n".join(language_models.texts(24)),
    "search.yaml": files_in(PAGES["search.md"])["search.yaml"],
    "conf/config.yaml": "data: {train: reviews.csv}",
    "conf/trainer/long.yaml": "epochs: 3",
    "conf/experiment/ablation.yaml": "# @package _global_\nmodel: {freeze_layers: 1}",
    "const.yaml": "entrypoint: python3 const.py\nsearcher: {name: single, metric: loss}",
    "const.py": "import determined as det\n"
    "with det.core.init() as core:\n"
    "    core.train.report_validation_metrics(1, {'loss': 0.5})",
}
TABLES = "reviews.csv", "more-reviews.csv", "more.csv", "new.csv", "test.csv"
POOLS = next(block for language, block in blocks(PAGES["clusters.md"]) if language == "yaml")

# Nothing else is ever started, so that a new command cannot install anything or reach another machine.
LOCAL = [
    r'(echo "[^"]*" \| )?(\./)?hone (?!deploy)[^;]*',
    r"python3? (-m hone\.launch|\S+\.py)[^|;]*",
    r"examples/glue/glue\.sh[\w ]*",
    r"""curl -H "[^"]*" 'localhost:8080/[^']*'""",
    r"export \w+=([\w$/]+|\$\(cat \S+\))",
    r"\w+=\([^()]*\)",
]
NOT_LOCAL = r"(?<!hf)://|resource_pool|logging\.(mlflow|wandb|clearml)|--host|&&|hone .* \| "


def is_local(command):
    return any(re.fullmatch(form, command) for form in LOCAL) and not re.search(NOT_LOCAL, command)


def entry(table, page, command):
    return next((value for start, value in table.get(page, {}).items() if command.startswith(start)), None)


def name_of(preset):
    return yaml.safe_load((ROOT / f"configs/model/{preset}.yaml").read_text())["model_name"]


def encoder(folder, family, kind, **changes):
    config = models.tiny_config(family, models.save_small_vocabulary(folder), data.LABELS)
    config.update({"max_position_embeddings": 256} | changes)
    return models.save_random_model(folder, config, kind)


@pytest.fixture(scope="module")
def tiny_hub(tmp_path_factory):
    new = tmp_path_factory.mktemp
    bert = encoder(new("bert"), "bert", transformers.AutoModel, num_hidden_layers=6)
    published = {
        name_of("minilm"): bert,
        "google-bert/bert-base-cased": bert,
        name_of("distilbert"): encoder(new("distilbert"), "distilbert", transformers.AutoModelForMaskedLM),
        name_of("roberta"): language_models.tiny_model("roberta"),
        name_of("smollm2"): language_models.tiny_model("llama"),
        name_of("t5"): language_models.tiny_model("t5"),
        name_of("resnet"): images.image_model(new("resnet"), "basic"),
    }
    with contextlib.closing(Hub()) as hub:
        for name, folder in published.items():
            hub.publish(name, folder)
        for name, subsets, splits, rows in [
            ("nyu-mll/glue", ["mrpc", "rte"], ["train", "validation"], data.pairs(24)),
            ("stanfordnlp/imdb", ["plain_text"], ["train", "test"], data.tickets(24)),
        ]:
            file = data.parquet([row | {"label": n % 2} for n, row in enumerate(rows)], ["no", "yes"])
            hub.publish_dataset(name, {f"{a}/{b}/0000.parquet": file for a in subsets for b in splits})
        yield hub


def write_files(page):
    shutil.copytree(ROOT / "examples", "examples")  # a link would lead glue.sh to the clone's ./hone
    for name, text in (FILES | files_in(PAGES[page])).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    data.write_csv("examples/tickets/tickets.csv", data.tickets(36))  # test_example.py has all of it
    rows = data.tickets(300 if page == "privacy.md" else 36)  # which has a batch of 256
    for name in TABLES:
        data.write_csv(name, [row | {"title": "A review", "body": row["text"]} for row in rows])
    Path("hone").symlink_to(HONE)


@pytest.fixture
def shell(page, tiny_hub, shared_cache, tmp_path, monkeypatch):
    """In a folder with the page's files, and with none of the user's settings."""
    home, programs, work = (tmp_path / name for name in ("home", "bin", "work"))
    for folder in home / ".config/hone", programs, work:
        folder.mkdir(parents=True)
    (programs / "hone").symlink_to(HONE)
    (home / ".curlrc").write_text("fail\nsilent\nshow-error\n")
    (home / ".config/hone/pools.yaml").write_text(POOLS)
    monkeypatch.chdir(work)
    write_files(page)
    variables = {
        "HOME": home,
        "PATH": f"{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": ROOT / "python/src",
        "HONE_CACHE": shared_cache,
        "HONE_SERVER": f"127.0.0.1:{free_ports(1)[0]}",
        "HF_ENDPOINT": tiny_hub.server.url,
        "KERAS_BACKEND": "torch",
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": 1,
    }
    shell = Shell(variables, tmp_path / "logs")
    yield shell
    shell.close(tmp_path)


def run(shell, command, servers):
    """As it is written, but on free ports. A server in the background goes into `servers`."""
    command = command.replace("localhost:8080", "'$HONE_SERVER'")
    command = re.sub(r"--port \d+", "--port 0", command)
    if re.match(r"(\./)?hone server .*&$", command):
        servers.enter_context(shell.serving(command.removesuffix("&") + "--port ${HONE_SERVER#*:}"))
    elif re.match(r"(\./)?hone (ui|server)\b", command):
        with shell.serving(command) as address:
            assert "<html" in shell.run(f"curl {address}")
    else:
        shell.run(command)


def check(shell, command):
    """Without running it: the files that it names in the clone exist, and Hone takes its flags and keys."""
    for path in re.findall(r"(?:^| )((?:deploy|examples|tools)/\S+)", command):
        assert (ROOT / path).exists(), command
    if verb := re.match(r"\./dev (\w+)", command):
        assert f"\n  {verb[1]} " in (ROOT / "dev").read_text(), command
    if not (line := re.search(r"(?:^|.* )(?:\./)?hone (\w.*)", command)):
        return
    words = shell.words(line[1])
    length = 2 if words[0] in ("experiment", "deploy") else 1
    verb, arguments = words[:length], words[length:]
    known = re.findall(r"(?<= )--?[a-z][a-z-]*", hone(*verb, "--help").stdout)
    assert {word for word in arguments if word.startswith("-")} <= set(known), command
    keys = [word for word in arguments if "=" in word]
    match verb:
        case ["train"]:
            hone("config", *arguments)
        case ["track"]:
            assert Path(arguments[0], "run.json").exists(), command
            hone("config", *keys)
        case ["sweep"] | ["experiment", "create"]:
            shell.run(shlex.join(["hone", "sweep", arguments[0], *keys, "--preview"]))
        case ["deploy", "kubernetes"]:
            values = yaml.safe_load((ROOT / "deploy/helm/hone/values.yaml").read_text())
            assert all(re.split(r"[.=]", key)[0] in values for key in keys), command
        case ["deploy", cloud]:
            module = "".join(file.read_text() for file in ROOT.glob(f"deploy/{cloud}/*.tf"))
            assert all(f'variable "{key.partition("=")[0]}"' in module for key in keys), command
        case _:
            pytest.fail(f"there is no check for `{command}`")


@pytest.mark.parametrize("page", COMMANDS)
def test_a_pages_commands_work_in_their_order(page, shell):
    with contextlib.ExitStack() as servers:
        for command in BEFORE.get(page, []):
            run(shell, command, servers)
        for command in COMMANDS[page]:
            if entry(NOT_RUN, page, command):
                check(shell, command)
                continue
            assert is_local(command), f"`{command}` is not known to run here. Add it to NOT_RUN, or to LOCAL."
            run(shell, f"{command} {entry(SHORTENED, page, command) or ''}".strip(), servers)


def test_every_entry_of_the_lists_is_still_needed():
    for table in NOT_RUN, SHORTENED:
        for page, starts in table.items():
            for start in starts:
                assert any(command.startswith(start) for command in COMMANDS[page]), f"{page}: {start}"
    assert BEFORE.keys() <= COMMANDS.keys()


@pytest.mark.parametrize(
    "command",
    [
        "pip install hone",
        "python3 -m pip install hone",
        "hone deploy aws up",
        "hone train s3://bucket/reviews.csv",
        "hone sweep search.yaml resources.resource_pool=slurm",
        "hone server --host 0.0.0.0 &",
        "hone doctor && ./dev test",
    ],
)
def test_a_command_that_is_not_listed_and_not_local_is_refused(command):
    assert not is_local(command)


def test_commands_are_taken_whole_and_without_comments():
    page = (
        "```sh\n# first\na=(b\n  c)  # one\n\nd \\\n  e#f\n```\n```yaml\ng: h\n```\n```console\n$ i\nj\n```\n"
    )
    assert commands_in(page) == ["a=(b c)", "d e#f", "i"]
