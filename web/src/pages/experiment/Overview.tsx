import { useMemo } from "react";
import { MOST_CURVES } from "../../api/curves";
import type { RunTable } from "../../api/runs";
import type { Experiment } from "../../api/types";
import { CurveBoard } from "../../charts/curves/CurveBoard";
import { countOf } from "../../lib/format";
import { useSelection } from "../../table/useSelection";
import { trialLook } from "../shared/trialLook";
import { NoTrials, Trials, useTrialView } from "./Trials";

/** The charts show the selected trials, or else those in the table. Of too many, the running ones and the first. */
export function Overview({ experiment, table }: { experiment: Experiment; table: RunTable }) {
  const view = useTrialView(experiment, table);
  const [selection] = useSelection();
  const bestId = experiment.best?.id;
  const { subjects, wanted } = useMemo(() => {
    const selected = view.rows.filter(({ id }) => selection.has(id));
    const runs = selected.length > 0 ? selected : view.rows;
    const first = [
      ...runs.filter(({ state }) => state === "running"),
      ...runs.filter(({ state }) => state !== "running"),
    ];
    const subjects = first.slice(0, MOST_CURVES).map(({ id }) => ({
      id,
      ...trialLook(id),
      isStrong: id === bestId,
    }));
    return { subjects, wanted: runs.length };
  }, [view, selection, bestId]);
  if (table.runs.length === 0) return <NoTrials experiment={experiment} />;
  return (
    <>
      {wanted > 0 && (
        <CurveBoard of={subjects} goals={[experiment.metric]} isLive={experiment.state === "running"}>
          {wanted > subjects.length && (
            <p className="soft">
              The charts show {subjects.length} of {countOf(wanted, "trial")}: those that are running, and the first in
              the table. Sort, filter or select to see others.
            </p>
          )}
        </CurveBoard>
      )}
      <Trials view={view} />
    </>
  );
}
