import { RegisterButton } from "../../actions/RegisterButton";
import { LIVE } from "../../api/cache";
import { send } from "../../api/client";
import { useList } from "../../api/queries";
import type { Checkpoint, Experiment, Trial } from "../../api/types";
import { mayChange, useMe } from "../../app/session";
import { DownloadButton, IconButton } from "../../components/Button";
import { Await, Empty } from "../../components/States";
import { useAction } from "../../hooks/useAction";
import { formatBytes, formatScore, formatValue, NONE } from "../../lib/format";
import { sortRows } from "../../table/sorting";
import { Table } from "../../table/Table";
import { TrialLink } from "./trialLook";

function Actions({ checkpoint: { trial, name }, mayDelete }: { checkpoint: Checkpoint; mayDelete: boolean }) {
  const { runIfConfirmed } = useAction();
  const remove = () =>
    runIfConfirmed("Delete the checkpoint", `${name} of trial ${trial} is removed for good.`, () =>
      send("DELETE", `/trials/${trial}/checkpoints/${encodeURIComponent(name)}`),
    );
  return (
    <div className="row">
      <DownloadButton
        look="quiet"
        path={`/trials/${trial}/archive`}
        query={{ under: `checkpoints/${name}` }}
        name={`trial-${trial}-${name}.tar`}
      />
      <RegisterButton label="Register" look="quiet" trial={trial} checkpoint={name} />
      {mayDelete && <IconButton icon="trash" label={`Delete ${name} of trial ${trial}`} onClick={remove} />}
    </div>
  );
}

/** Of one trial by step, or of all the experiment's trials from the best. */
export function Checkpoints({ experiment, trial }: { experiment: Experiment; trial?: Trial }) {
  const { state, ended } = trial ?? experiment;
  const path = trial ? `/trials/${trial.id}/checkpoints` : `/experiments/${experiment.id}/checkpoints`;
  const list = useList<Checkpoint>(path, {}, { every: state === "running" && 2 * LIVE });
  const mayDelete = mayChange(useMe(), experiment.owner) && ended !== null;
  return (
    <div className="card">
      <Await query={list}>
        {(all) =>
          all.length === 0 ? (
            <Empty title="No checkpoints">
              {ended
                ? "None was kept. checkpoint.keep_last and checkpoint_storage say how many are."
                : "They appear here as they are saved."}
            </Empty>
          ) : (
            <Table
              label="Checkpoints"
              rows={
                trial ? all.toReversed() : sortRows(all, ({ metric }) => metric, experiment.smaller_is_better === false)
              }
              columns={[
                !trial && { label: "Trial", cell: (row) => <TrialLink id={row.trial} /> },
                { label: "Checkpoint", cell: ({ name }) => name },
                { label: "Step", kind: "number", cell: ({ step }) => formatValue(step) },
                { label: experiment.metric ?? "Metric", kind: "number", cell: ({ metric }) => formatScore(metric) },
                { label: "Size", kind: "number", cell: ({ size }) => (size === null ? NONE : formatBytes(size)) },
                {
                  label: "Actions",
                  kind: "actions",
                  cell: (row) => <Actions key={row.id} checkpoint={row} mayDelete={mayDelete} />,
                },
              ]}
            />
          )
        }
      </Await>
    </div>
  );
}
