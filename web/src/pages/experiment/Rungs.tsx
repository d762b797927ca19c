import { useMemo } from "react";
import { LIVE } from "../../api/cache";
import { MOST_CURVES } from "../../api/curves";
import { useGet } from "../../api/queries";
import type { Bracket, Experiment, Rungs as RungsReply } from "../../api/types";
import { describeLines, lineDrawing } from "../../charts/lines";
import { Plot } from "../../charts/Plot";
import { categoryScale } from "../../charts/scale";
import { StateBadge } from "../../components/Badges";
import { Check } from "../../components/Inputs";
import { Card } from "../../components/Page";
import { Await, Empty } from "../../components/States";
import { setParameters, useParameters } from "../../hooks/address";
import { countOf, formatNumber, formatScore } from "../../lib/format";
import { Table } from "../../table/Table";
import { TrialLink, trialLook } from "../shared/trialLook";

type Entrant = Bracket["trials"][number];

function rungName(length: number, unit: string): string {
  if (unit === "share") return `${formatNumber(100 * length, 3)}%`;
  return `${unit.replace(/^(epoch|step|record)s$|^(batch)es$/, "$1$2")} ${formatNumber(length)}`;
}

// The furthest first, and of those the best.
function standings(trials: Entrant[], smallerIsBetter: boolean): Entrant[] {
  const loss = ({ values }: Entrant) => {
    const last = Number(values.at(-1) ?? NaN);
    return !Number.isFinite(last) ? Infinity : smallerIsBetter ? last : -last;
  };
  return trials.toSorted((a, b) => b.values.length - a.values.length || loss(a) - loss(b) || a.id - b.id);
}

function Funnel({ names, bracket: { trials, planned } }: { names: string[]; bracket: Bracket }) {
  return (
    <ol className="funnel" aria-label="Trials at each rung">
      {names.map((name, rung) => {
        const reached = trials.filter(({ values }) => values.length > rung).length;
        return (
          <li key={rung}>
            <span className="soft clip">{name}</span>
            <span className="meter">
              <span style={{ width: `${(100 * reached) / Math.max(planned, trials.length, 1)}%` }} />
            </span>
            <span>{countOf(reached, "trial")}</span>
          </li>
        );
      })}
    </ol>
  );
}

interface Props {
  title: string;
  bracket: Bracket;
  unit: string;
  experiment: Experiment;
  isLog: boolean;
}

function BracketCard({ title, bracket, unit, experiment, isLog }: Props) {
  const { names, trials, label, drawing } = useMemo(() => {
    const names = bracket.rungs.map((length) => rungName(length, unit));
    const trials = standings(bracket.trials, experiment.smaller_is_better !== false);
    const lines = trials.slice(0, MOST_CURVES).map(({ id, values }) => ({
      ...trialLook(id),
      isStrong: id === experiment.best?.id,
      xs: values.map((_, rung) => rung),
      ys: values.map((value) => Number(value ?? NaN)),
    }));
    const drawing = lineDrawing(lines, {
      x: categoryScale(names, 0.25),
      isLog,
      describeX: (rung) => `Rung at ${names[rung]}`,
    });
    return { names, trials, drawing, label: describeLines(`${experiment.metric} by rung`, lines) };
  }, [bracket, unit, experiment, isLog]);
  return (
    <Card
      title={title}
      note={`${formatNumber(trials.length)} of ${countOf(bracket.planned, "trial")} started · ${countOf(names.length, "rung")}`}
      flush
    >
      <div className="bracket">
        <div>
          <Funnel names={names} bracket={bracket} />
          <Plot label={label} height={230} drawing={drawing} />
        </div>
        <div>
          <Table
            label={`Standings in ${title.toLowerCase()}`}
            rows={trials}
            limit={8}
            columns={[
              { label: "Trial", cell: ({ id }) => <TrialLink id={id} hasSwatch /> },
              { label: "State", cell: ({ state }) => <StateBadge state={state} /> },
              ...names.map((name, rung) => ({
                label: name,
                kind: "number" as const,
                cell: ({ values }: Entrant) => rung < values.length && formatScore(Number(values[rung] ?? NaN)),
              })),
            ]}
          />
        </div>
      </div>
    </Card>
  );
}

export function Rungs({ experiment }: { experiment: Experiment }) {
  const rungs = useGet<RungsReply>(
    `/experiments/${experiment.id}/rungs`,
    {},
    { every: experiment.state === "running" && LIVE },
  );
  const isLog = useParameters().has("log");
  return (
    <Await query={rungs}>
      {({ brackets, unit }) =>
        brackets.length === 0 ? (
          <Empty title="No rungs">This search does not stop its trials early.</Empty>
        ) : (
          <>
            <div className="controls">
              <Check label="Log scale" checked={isLog} onChange={(isOn) => setParameters({ log: isOn ? 1 : null })} />
              <span className="spacer" />
              <span className="soft">
                At each rung{unit === "share" && ", a share of the full run"}, only the best by {experiment.metric} go
                on
              </span>
            </div>
            {brackets.map((bracket, index) => (
              <BracketCard
                key={index}
                title={`Bracket ${index + 1}`}
                bracket={bracket}
                unit={unit}
                experiment={experiment}
                isLog={isLog}
              />
            ))}
          </>
        )
      }
    </Await>
  );
}
