import { useMemo } from "react";
import { byRank, rankOf, type Run, type RunTable } from "../../api/runs";
import type { ExperimentDetails } from "../../api/types";
import { ChartCard } from "../../charts/ChartCard";
import { brushedRows, decodeBrushes, dimensionOf, encodeBrushes, type Dimension } from "../../charts/dimensions";
import { rampColor } from "../../charts/palette";
import { Parallel, type Mark } from "../../charts/parallel/Parallel";
import type { Range } from "../../charts/scale";
import { Button } from "../../components/Button";
import { Checklist } from "../../components/Checklist";
import { Popover } from "../../components/Popover";
import { setParameters, useParameterList } from "../../hooks/address";
import { formatValue } from "../../lib/format";
import { surveyKeys } from "../../lib/survey";
import { Scatters } from "./Scatters";
import { isDrawnByLog } from "./searcher";
import { NoTrials, Trials, useTrialView } from "./Trials";

const USUAL_AXES = 8;

// Coloured by rank rather than by value, so that one wild score does not make all others alike. The best come last.
function marksOf(runs: Run[], lit: Run[], dimensions: Dimension<Run>[]): Mark<Run>[] {
  const isLit = new Set(lit);
  const scored = runs.filter((run) => rankOf(run) < Infinity).length;
  const marks = runs.toSorted(byRank).map((run, place) => ({
    row: run,
    isMuted: !isLit.has(run),
    color: !isLit.has(run) ? "--rule-strong" : place < scored ? rampColor(place / Math.max(1, scored - 1)) : "--faint",
    href: `/trials/${run.id}`,
    describe: () => ({
      title: `Trial ${run.id}`,
      rows: dimensions.map(({ label, value }) => ({ label, value: formatValue(value(run)) })),
    }),
  }));
  return marks.reverse().sort((a, b) => Number(b.isMuted) - Number(a.isMuted));
}

export function Hyperparameters({ experiment, table }: { experiment: ExperimentDetails; table: RunTable }) {
  const { runs } = table;
  const view = useTrialView(experiment, table);
  const wanted = useParameterList("axis");
  const encoded = useParameterList("brush");
  const brushes = useMemo(() => decodeBrushes(encoded), [encoded]);

  const { keys, axes, score, dimensions } = useMemo(() => {
    const surveys = surveyKeys(runs.map((run) => run.hyperparameters));
    const keys = surveys.map(({ key }) => key);
    const picked = keys.filter((key) => wanted.includes(key));
    const usual = surveys.filter(({ varies }) => varies || runs.length === 1).map(({ key }) => key);
    const axes = (picked.length > 0 ? picked : usual.slice(0, USUAL_AXES)).map((key) =>
      dimensionOf(key, key, runs, (run) => run.hyperparameters.get(key), isDrawnByLog(experiment, key)),
    );
    const score = dimensionOf("(best)", experiment.metric ?? "best", runs, (run) => (run.diverged ? null : run.metric));
    return { keys, axes, score, dimensions: [...axes, score] };
  }, [runs, wanted, experiment]);
  const lit = useMemo(() => brushedRows(view.rows, dimensions, brushes), [view, dimensions, brushes]);
  const marks = useMemo(() => marksOf(runs, lit, dimensions), [runs, lit, dimensions]);

  const brush = (key: string, range: Range | null) => {
    const next = new Map(brushes);
    if (range) next.set(key, range);
    else next.delete(key);
    setParameters({ brush: encodeBrushes(next) });
  };
  if (runs.length === 0) return <NoTrials experiment={experiment} />;
  const key = (
    <span className="ramp soft">
      worst <span /> best
    </span>
  );
  return (
    <>
      <div className="controls">
        <Popover label="Axes" icon="columns">
          {() => (
            <Checklist
              noun="hyperparameter"
              options={keys.map((key) => ({ key, label: key }))}
              chosen={axes.map(({ key }) => key)}
              onChange={(axis) => setParameters({ axis })}
            />
          )}
        </Popover>
        <span className="spacer" />
        {brushes.size > 0 ? (
          <Button onClick={() => setParameters({ brush: null })}>Clear brushes</Button>
        ) : (
          <span className="soft">Drag along an axis to pick out trials</span>
        )}
      </div>
      <ChartCard title="Parallel coordinates" aside={key}>
        <Parallel marks={marks} dimensions={dimensions} brushes={brushes} onBrush={brush} />
      </ChartCard>
      <Scatters marks={marks} axes={axes} score={score} />
      <Trials view={{ ...view, rows: lit }} />
    </>
  );
}
