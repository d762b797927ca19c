import { useState } from "react";
import { refreshAll } from "../api/cache";
import { confirmed } from "../components/Confirmations";
import { notifyOfError } from "../components/Notices";

type Change = () => Promise<unknown>;

/** Runs a change on the server, shows its failure, and then reads everything again. */
export function useAction() {
  const [isRunning, setRunning] = useState(false);
  const run = (change: Change) => {
    setRunning(true);
    void change()
      .catch(notifyOfError)
      .then(refreshAll)
      .finally(() => setRunning(false));
  };
  const runIfConfirmed = (action: string, consequence: string, change: Change) =>
    void confirmed(action, consequence).then((yes) => yes && run(change));
  return { run, runIfConfirmed, isRunning };
}
