"""A canary in the data reaches only a compliant run's private files, and everything else without the mode."""

import json
import shutil
import signal
from pathlib import Path

import pytest
import yaml
from support import canary, entities, images, language_models, models
from support.canary import CANARY, CLASSES, COLUMN_KEYS, COMPLIANT, LABEL, NAMING_KEYS, TEXT
from support.checkpoints import checkpoint, copy_up_to, resume, run_in, without_times
from support.data import parquet, write_csv
from support.program import PATIENCE_SECONDS, Run, hone, json_lines
from support.rows import grid, jsonl, put, write_lmdb, write_sheet
from support.tracked_runs import ENDLESS, diverging, logged_step, training

SHORT = "trainer.max_steps=2", "trainer.log_every=1"
AMOUNT = "73.91"  # a regression label that no figure may repeat


def report_of(run):
    return json.loads((run.folder / "report.json").read_text())


def speaking_model(name):
    """A language model whose every word holds the canary, so that what it generates does too."""
    folder = models.copy_of(language_models.tiny_model(name), "base")
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    vocabulary = tokenizer["model"]["vocab"]
    tokenizer["model"]["vocab"] = {word.replace("w", CANARY): id_ for word, id_ in vocabulary.items()}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return f"model={folder}"


def spoken(columns):
    texts = [[text.replace("w", CANARY) for text in language_models.texts(30, seed)] for seed in (0, 1)]
    return write_csv(
        "train.csv", [dict(zip(columns, pair, strict=False)) for pair in zip(*texts, strict=True)]
    )


def pairs(bert):
    rows = [row | {f"{CANARY}_reply": canary.sentence(-i)} for i, row in enumerate(canary.classified())]
    fields = f"data.text_field=[{TEXT},{CANARY}_reply]", f"data.label_field={LABEL}"
    return write_csv("train.csv", rows), bert, *fields


def two_classes(bert):
    return write_csv("train.csv", canary.classified(classes=CLASSES[:2])), bert


def multilabel(bert):
    rows = [row | {LABEL: CLASSES[: i % 4]} for i, row in enumerate(canary.classified())]
    return put("train.jsonl", jsonl(rows)), bert, *COLUMN_KEYS


def label_columns(bert):
    rows = [
        {TEXT: canary.sentence(i)} | {name: (i >> bit) & 1 for bit, name in enumerate(CLASSES)}
        for i in range(36)
    ]
    return write_csv("train.csv", rows), bert, f"data.label_field=[{','.join(CLASSES)}]"


def regression(bert):
    amounts = [f"{AMOUNT}46", "0.5", "1.5", "-2.25"]
    return write_csv("train.csv", canary.classified(classes=amounts)), bert, *COLUMN_KEYS


def tagged(bert):
    lines = [f"{CANARY}{i} B-{CLASSES[i % 3]}\nwent O\nto O\n{CANARY} B-{CLASSES[0]}\n\n" for i in range(30)]
    return put("train.conll", "".join(lines)), bert


def spans(bert):
    """Some end inside a word, of which Hone warns."""
    rows = [
        {TEXT: canary.sentence(i), "entities": [{"start": 0, "end": 6 - i % 2, "label": CLASSES[i % 3]}]}
        for i in range(30)
    ]
    return entities.write_rows("train.jsonl", rows), bert


def seq2seq(_):
    fields = f"data.text_field={TEXT}", f"data.target_field={LABEL}"
    return spoken([TEXT, LABEL]), speaking_model("t5"), *fields


def completions(_):
    fields = f"data.text_field={TEXT}", f"data.target_field={LABEL}"
    return spoken([TEXT, LABEL]), speaking_model("llama"), *fields


def causal_lm(_):
    return spoken([TEXT]), speaking_model("gpt2"), f"data.text_field={TEXT}"


def masked_lm(_):
    return spoken([TEXT]), speaking_model("bert"), "task=masked_lm", f"data.text_field={TEXT}"


def pictures(_):
    for row in images.write_classes("train", 6, classes=CLASSES):
        Path(row["image"]).rename(Path(row["image"]).with_stem(CANARY + Path(row["image"]).stem))
    return "train", f"model={images.image_model('base', 'vit')}", "model.head.reset=true"


def class_folders(bert):
    for i, row in enumerate(canary.classified()):
        put(f"train/{row[LABEL]}/{CANARY}{i}.txt", row[TEXT])
    put(f"train/{CANARY}.txt", "outside the classes")
    return "train", bert


def workbook(bert):
    return write_sheet("train.xlsx", [[f"{CANARY} survey"], [], *grid(canary.classified())]), bert


def named_classes_in_parquet(bert):
    rows = [{TEXT: canary.sentence(i), "label": i % 3} for i in range(36)]
    return put("train.parquet", parquet(rows, CLASSES)), bert


def pickles(bert):
    return write_lmdb("train.lmdb", canary.classified()), bert


def labelled_lines(bert):
    return put("train.txt", "".join(f"__label__{r[LABEL]} {r[TEXT]}\n" for r in canary.classified())), bert


KINDS = [
    *(pairs, two_classes, multilabel, label_columns, regression, tagged, spans, seq2seq, completions),
    *(causal_lm, masked_lm, pictures, class_folders, workbook, named_classes_in_parquet, pickles),
    labelled_lines,
]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_training_scoring_and_preparing_show_nothing_of_the_data(kind, small_bert):
    data, *keys = kind(f"model={small_bert}")
    training_keys = data, *keys, f"data.test={data}", *SHORT
    run = Run(Path("run").resolve(), hone("train", *training_keys, "output=run", COMPLIANT))
    canary.assert_private(run)
    assert run.process.stdout and (run.folder / "tensorboard").exists()
    assert canary.files_with_it(run.folder / "predictions")
    others = [
        hone("eval", run.folder, data, COMPLIANT),
        hone("prepare", data, *keys, COMPLIANT, "--json"),
    ]
    for process in others:
        canary.assert_public_output(process)
    if kind is pictures:
        assert canary.files_with_it(run.folder, word="data:image") == []
    if kind is regression:
        assert canary.files_with_it(run.folder, but=canary.PRIVATE, word=AMOUNT) == []
        assert not any(AMOUNT in each.stdout + each.stderr for each in [run.process, *others])

    control = run_in("control", *training_keys)
    assert canary.files_with_it(control.folder, but=canary.PRIVATE)
    assert list(map(without_times, run.records())) == list(map(without_times, control.records()))


@pytest.fixture(scope="module")
def keys(small_bert, tmp_path_factory):
    file = canary.write_classified(tmp_path_factory.mktemp("canary") / "train.csv")
    saves = "checkpoint.every=2", "checkpoint.keep_last=2"
    return file, f"model={small_bert}", *NAMING_KEYS, *saves, "trainer.max_steps=4", "logging.trace=true"


@pytest.fixture(scope="module")
def run(keys, tmp_path_factory):
    return run_in(tmp_path_factory.mktemp("compliant") / "run", *keys, COMPLIANT)


def test_keys_that_name_the_data_are_hidden(run):
    canary.assert_private(run)
    config = yaml.safe_load((run.folder / "config.yaml").read_text())
    assert config["data"]["label_names"] == ["class 0", "class 1", "class 2"]
    assert config["data"]["label_field"] == "column 1"
    assert (config["logging"]["compliant"], config["trainer"]["max_steps"]) == (True, 4)


def test_the_report_has_its_scores_with_classes_by_index(run):
    report = report_of(run)
    (validation,) = report["splits"]
    assert report["compliant"] is True
    assert validation["classes"] == ["class 0", "class 1", "class 2"]
    assert sum(count for _, _, count in validation["confusion"]) == len(run.predictions("validation"))


def test_without_the_mode_the_canary_is_in_each_place_that_is_searched(keys):
    control = run_in("control", *keys)
    found = {path.split("/")[0] for path in canary.files_with_it(control.folder, but=canary.PRIVATE)}
    assert found >= {"config.yaml", "log.txt", "report.html", "report.json", "tensorboard"}
    assert canary.is_in(control.process.stderr) and canary.PREFIX not in control.process.stderr
    assert canary.is_in(hone("eval", control.folder, keys[0]).stdout)


def test_the_private_model_keeps_the_real_classes(run, keys):
    process = hone("predict", run.folder, keys[0], f"predict.keep={TEXT}", COMPLIANT)
    canary.assert_public_lines(process.stderr)
    assert list(json_lines(process.stdout)[0]["scores"]) == CLASSES


@pytest.mark.parametrize("flags", [(), ("--json",)], ids=["plain", "json"])
def test_results_are_public_in_both_forms(run, keys, flags):
    data_keys = [key for key in NAMING_KEYS if key.startswith("data.")]
    for command in (("eval", run.folder, keys[0]), ("prepare", *keys[:2], *data_keys)):
        process = hone(*command, COMPLIANT, *flags)
        canary.assert_public_output(process)
        assert "class 2" in process.stdout


@pytest.mark.parametrize("command", ["config", "find-lr"])
def test_other_commands_that_take_the_config_hide_it_too(keys, command):
    process = hone(command, f"data.train={keys[0]}", *keys[1:], "trainer.max_steps=30", COMPLIANT)
    assert process.stdout and not canary.is_in(process.stdout)
    canary.assert_public_lines(process.stderr)


def test_a_later_group_can_turn_the_mode_off():
    put("logging/open.yaml", "compliant: false\n")
    put("job.yaml", f"logging: {{compliant: true}}\ndata: {{label_names: {{{CANARY}: 1}}}}\n")
    canary.assert_public_output(hone("config", "job.yaml", status=2))
    opened = hone("config", "job.yaml", "+logging=open", status=2).stderr
    assert canary.is_in(opened) and canary.PREFIX not in opened


@pytest.mark.parametrize("fault", ["~data.label_field=other", f"data.text_field=${{{TEXT}}}"])
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("defaults: [{logging: closed}]", ()),
        ("logging.compliant: true", ()),
        ("", ("+logging=closed",)),
        ("", ("logging={compliant: true}",)),
    ],
    ids=["group", "dotted key", "added group", "map"],
)
def test_a_fault_of_composition_names_nothing_wherever_the_mode_is_set(line, words, fault):
    put("logging/closed.yaml", "compliant: true\n")
    put("job.yaml", f"{line}\ndata: {{label_field: {LABEL}}}\n")
    canary.assert_public_output(hone("config", "job.yaml", *words, fault, status=2))
    assert canary.is_in(hone("config", "job.yaml", "logging.compliant=false", fault, status=2).stderr)


def test_rows_cannot_be_shown(keys):
    process = hone("prepare", keys[0], "--show", "3", COMPLIANT, status=2)
    canary.assert_public_output(process)
    assert "--show" in process.stderr


def test_a_resumed_run_stays_compliant_without_being_told(run):
    resumed = resume(copy_up_to(run, 2))
    canary.assert_private(resumed)
    assert models.changed_weights(run.weights, resumed.weights) == set()
    assert (resumed.model / "config.json").read_text() == (run.model / "config.json").read_text()
    canary.assert_public_output(hone("train", "--resume", resumed.folder))


@pytest.mark.parametrize(
    "change",
    [
        "logging.compliant=false",
        "~logging.compliant",
        f"data.group_field={TEXT}",
        f"data.label_names=[{','.join(reversed(CLASSES))}]",
        f"trainer.class_weights={{{CLASSES[1]}: 3}}",
        "data.train=other.csv",
    ],
    ids=["off", "removed", "column", "classes", "weights", "data"],
)
def test_a_refusal_to_resume_names_nothing(run, change):
    put("other.csv", canary.write_classified("other.csv").read_text().replace(CLASSES[2], f"{CANARY}-new"))
    canary.assert_private(resume(copy_up_to(run, 2), change, status=2))


def test_an_open_run_cannot_become_compliant(keys):
    control = run_in("control", *keys)
    process = resume(control, COMPLIANT, "trainer.max_steps=6", status=2).process
    assert "logging.compliant" in process.stderr
    canary.assert_public_output(process)


def test_a_run_without_a_sound_checkpoint_starts_again_as_compliant(run):
    copy = copy_up_to(run, 2)
    (checkpoint(copy, 2) / "state.safetensors").write_text(CANARY)
    models.edit_json(copy.folder / "run.json", status="running")
    resumed = resume(copy)
    assert models.changed_weights(run.weights, resumed.weights) == set()
    for earlier in resumed.folder.glob("model-attempt-*"):
        shutil.rmtree(earlier)
    canary.assert_private(resumed)


def test_tracking_afterwards_cannot_turn_the_mode_off(run):
    copy = copy_up_to(run, 4)
    shutil.rmtree(copy.folder / "tensorboard")
    canary.assert_public_output(hone("track", copy.folder))
    canary.assert_public_output(hone("track", copy.folder, "logging.compliant=false", status=2))
    assert (copy.folder / "tensorboard").exists()
    canary.assert_private(copy)


def test_several_processes_are_as_silent(keys):
    canary.assert_private(run_in("run", *keys, "trainer.processes=2", "max_restarts=1", COMPLIANT))
    put("bad.csv", keys[0].read_text() + f"{CANARY},{CANARY}-unknown,{CANARY}\n")
    process = hone("train", *keys, "data.test=bad.csv", "trainer.processes=2", COMPLIANT, status=2)
    canary.assert_public_output(process)


def test_a_diverged_run_is_as_silent(keys, small_bert):
    canary.assert_private(diverging("run", keys[0], small_bert, *NAMING_KEYS, COMPLIANT))


def test_a_canceled_run_is_as_silent(keys):
    with training("run", *keys, *ENDLESS, COMPLIANT) as (run, process, until):
        until(lambda: logged_step(run))
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE_SECONDS) == 128 + signal.SIGTERM
    canary.assert_private(run)
    canary.assert_public_lines(Path("run.stderr").read_text())


def test_a_model_with_other_classes_does_not_name_either(run):
    other = write_csv("other.csv", canary.classified(classes=["0", "1", "2"]))
    more = write_csv("more.csv", canary.classified(classes=[*CLASSES[:2], f"{CANARY}-new"]))
    for arguments in (
        (other, f"model={run.folder}"),
        (more, f"distill.teacher={run.folder}", "distill.layers=[0]"),
        (more, f"model={run.folder}", "model.head.reset=true", f"checkpoint.weights_from={run.folder}"),
    ):
        assert canary.is_in(hone("train", *arguments, *SHORT, status=2).stderr)
        canary.assert_public_output(hone("train", *arguments, *SHORT, COMPLIANT, status=2))
