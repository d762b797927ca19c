"""What a run chooses and says before its first step."""

from pathlib import Path

import pytest
import yaml
from support import data, images
from support.language_models import WORDS, completions, pairs, save_tiny, tiny_model
from support.models import MAX_LENGTH
from support.program import train

ONE_STEP = "trainer.max_steps=1", "data.validation=none"


def automatic_rates(*arguments):
    """For pretrained weights, and for fresh ones."""
    runs = (train(*arguments, *ONE_STEP, f"model.pretrained={choice}") for choice in ("true", "false"))
    configs = (yaml.safe_load((run.folder / "config.yaml").read_text()) for run in runs)
    return [float(config["trainer"]["learning_rate"]) for config in configs]


@pytest.mark.parametrize(("family", "rates"), [("t5", [2e-4, 1e-4]), ("bart", [5e-5, 1e-4])])
def test_a_wide_t5_keeps_the_rate_of_a_narrow_model(family, rates):
    model = save_tiny(family, "model", d_model=528)
    assert automatic_rates(data.write_csv("rows.csv", pairs(4)), f"model={model}") == rates


@pytest.mark.parametrize(("layout", "rates"), [("basic", [3e-4, 1e-3]), ("vit", [2e-4, 3e-4])])
def test_resnet_has_rates_of_its_own(layout, rates):
    images.write_classes("pictures", 2)
    assert automatic_rates("pictures", f"model={images.image_model(Path('model'), layout)}") == rates


def test_it_says_the_length_that_test_prompts_are_cut_to():
    test = data.write_csv("test.csv", [{"prompt": " ".join(WORDS * 3)}])
    keys = f"model={tiny_model('gpt2')}", f"data.test={test}", "generate.max_new_tokens=10", *ONE_STEP
    said = train(data.write_csv("rows.csv", completions(4)), *keys).process.stderr
    assert f"1 row cut to {MAX_LENGTH - 10} tokens" in said
    assert "1 epoch, 1 step" in said
