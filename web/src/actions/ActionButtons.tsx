import { Button } from "../components/Button";
import { notify } from "../components/Notices";
import { useAction } from "../hooks/useAction";
import { countOf } from "../lib/format";
import { sentence } from "../lib/sentence";
import type { Action } from "./steering";

interface Props<Target> {
  noun: string;
  actions: Action<Target>[];
  /** Only those that the user may change. */
  targets: Target[];
  onDone?: (action: Action<Target>) => void;
}

/** A button for each action that applies to any of the targets. One that fails does not hold up the rest. */
export function ActionButtons<Target extends { id: number }>({ noun, actions, targets, onDone }: Props<Target>) {
  const { run, runIfConfirmed, isRunning } = useAction();
  const name = (some: Target[]) => (some.length === 1 ? `${noun} ${some[0]?.id}` : countOf(some.length, noun));
  const apply = async (action: Action<Target>, chosen: Target[]) => {
    const succeeded: Target[] = [];
    const errors: unknown[] = [];
    for (const target of chosen) {
      await action.perform(target).then(
        () => succeeded.push(target),
        (error: unknown) => errors.push(error),
      );
    }
    if (succeeded.length > 0) notify(`${action.done} ${name(succeeded)}.`);
    if (errors.length === 0) onDone?.(action);
    else
      notify(
        sentence(errors[0]) + (errors.length > 1 ? ` ${countOf(errors.length - 1, "other")} failed too.` : ""),
        "error",
      );
  };
  return actions.map((action) => {
    const chosen = targets.filter(action.appliesTo);
    const change = () => apply(action, chosen);
    const click = () =>
      action.consequence ? runIfConfirmed(`${action.verb} ${name(chosen)}`, action.consequence, change) : run(change);
    return (
      chosen.length > 0 && (
        <Button key={action.verb} icon={action.icon} disabled={isRunning} onClick={click}>
          {action.verb}
        </Button>
      )
    );
  });
}
