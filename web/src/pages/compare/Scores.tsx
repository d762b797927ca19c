import { MOST_METRIC_COLUMNS, rankOf, useRuns } from "../../api/runs";
import { orderMetrics } from "../../charts/curves/groups";
import { Await } from "../../components/States";
import { formatScore, formatValue } from "../../lib/format";
import { SideBySide, type Aspect, type Entry } from "./SideBySide";

const showScore = (value: unknown) => formatScore(value == null ? null : Number(value));

// A row for each metric that some of the trials are judged by, with the best of them marked.
function bests(entries: Entry[], goals: string[]): Aspect[] {
  return goals.map((goal) => {
    const values = entries.map(({ run }) => (run.experiment.metric === goal && !run.diverged ? run.metric : null));
    const rivals = entries
      .map(({ run }) => run)
      .filter((run) => run.experiment.metric === goal && rankOf(run) < Infinity);
    const top = (rivals[0]?.experiment.smaller_is_better === false ? Math.max : Math.min)(
      ...rivals.flatMap((run) => run.metric ?? []),
    );
    const isMarked = (value: unknown, index: number) =>
      value === top && rivals.some((run) => run === entries[index]?.run);
    return { key: `Best ${goal}`, values, show: showScore, isMarked };
  });
}

export function Scores({ entries, names }: { entries: Entry[]; names: string[] }) {
  const goals = [...new Set(entries.flatMap(({ run }) => run.experiment.metric ?? []))];
  const table = useRuns({
    trial: entries.map(({ id }) => id),
    metric: orderMetrics(names, goals).slice(0, MOST_METRIC_COLUMNS),
  });
  return (
    <Await query={table}>
      {({ runs, asked }) => {
        const latest = new Map(runs.map((run) => [run.id, run.latest]));
        const aspects: Aspect[] = [
          ...bests(entries, goals),
          { key: "State", values: entries.map(({ run }) => run.state), show: formatValue },
          { key: "Steps", values: entries.map(({ run }) => run.steps), show: formatValue },
          ...asked.map((key, index) => ({
            key,
            values: entries.map(({ id }) => latest.get(id)?.[index]),
            show: showScore,
          })),
        ];
        const note = `The best value, and the latest of ${names.length > asked.length ? `the first ${asked.length} metrics` : "each metric"}`;
        return (
          <SideBySide
            label="Metrics"
            entries={entries}
            aspects={aspects}
            controls={<span className="soft">{note}</span>}
          />
        );
      }}
    </Await>
  );
}
