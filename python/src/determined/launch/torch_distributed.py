"""One process for each slot. torchrun itself is used only where there are flags for it."""

import sys

from determined.launch._arguments import parse_with_flags, parser_for, prepare
from hone.launch._command import run_main
from hone.launch._foreign import through_torchrun
from hone.launch._ranks import launch

__all__: list[str] = []


def _main() -> int:
    flags, _, command = parse_with_flags(parser_for("torch_distributed", takes_flags=True))
    layout = prepare("USE_TORCH_DISTRIBUTED", "True")
    if not flags:
        return launch(layout, command)
    return through_torchrun(
        layout, flags, [sys.executable, "-m", "determined.launch.wrap_rank", "RANK", *command]
    )


if __name__ == "__main__":
    run_main(_main)
