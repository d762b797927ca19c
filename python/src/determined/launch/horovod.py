"""A command under horovodrun. A PyTorchTrial trains with PyTorch's own collectives, and needs no Horovod."""

from determined.launch._arguments import parse_with_flags, parser_for, prepare
from hone.launch._command import become, run_main
from hone.launch._foreign import through_horovodrun
from hone.launch._ranks import Layout, launch

__all__: list[str] = []


def _main() -> int:
    parser = parser_for("horovod", takes_flags=True)
    parser.add_argument("--autohorovod", action="store_true", help="with one slot, run the command by itself")
    flags, arguments, command = parse_with_flags(parser)
    if arguments.autohorovod and Layout.read().size == 1:
        become(command)
    if arguments.trial:
        return launch(prepare("USE_TORCH_DISTRIBUTED", "True"), command)
    return through_horovodrun(prepare("USE_HOROVOD"), flags, command)


if __name__ == "__main__":
    run_main(_main)
