"""One process for each slot, with the variables that DeepSpeed's own launcher would set."""

from determined.launch._arguments import parser_for, prepare
from hone.launch._command import command_of, run_main
from hone.launch._ranks import launch

__all__: list[str] = []


def _main() -> int:
    parser = parser_for("deepspeed", takes_flags=False)
    command = command_of(parser, parser.parse_args())
    return launch(prepare("USE_DEEPSPEED"), command)


if __name__ == "__main__":
    run_main(_main)
