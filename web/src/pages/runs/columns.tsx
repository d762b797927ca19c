import { Link } from "wouter";
import { MOST_METRIC_COLUMNS, type Run, type RunTable } from "../../api/runs";
import { StateBadge } from "../../components/Badges";
import { Duration } from "../../components/Time";
import { useParameters } from "../../hooks/address";
import { formatScore, NONE } from "../../lib/format";
import { surveyKeys } from "../../lib/survey";
import { flatten, type Flat } from "../../lib/tree";
import type { Column } from "../../table/columns";
import { decodeFilter } from "../../table/filters";
import { TrialLink } from "../shared/trialLook";

const METRIC = "metrics.";
const USUAL_HYPERPARAMETERS = 6;
const USUAL_SETTINGS = 4;

/** The metrics whose latest values the table in the address needs. */
export function useAskedMetrics(): string[] {
  const parameters = useParameters();
  const keys = [
    parameters.get("sort")?.replace(/^-/, ""),
    ...parameters.getAll("filter").map((text) => decodeFilter(text)?.key),
    ...parameters.getAll("column"),
  ];
  const names = keys.flatMap((key) => (key?.startsWith(METRIC) ? key.slice(METRIC.length) : []));
  return [...new Set(names)].slice(0, MOST_METRIC_COLUMNS).sort();
}

function widthFor(characters: number): number {
  return Math.max(88, Math.min(240, characters * 7 + 38));
}

function keyColumns(group: string, maps: Flat[], most: number, mapOf: (run: Run) => Flat | undefined): Column<Run>[] {
  const surveys = surveyKeys(maps);
  const usual = surveys.filter(({ varies }) => varies || maps.length === 1).slice(0, most);
  return surveys.map((survey) => ({
    key: `${group.toLowerCase()}.${survey.key}`,
    label: survey.key,
    group,
    width: widthFor(Math.max(survey.key.length, survey.longest)),
    kind: survey.isNumber ? "number" : undefined,
    isOptional: !usual.includes(survey),
    value: (run) => mapOf(run)?.get(survey.key),
  }));
}

function metricColumn(name: string, index: number): Column<Run> {
  const value = ({ latest }: Run) => (latest[index] == null ? null : Number(latest[index]));
  return {
    key: METRIC + name,
    label: name,
    group: "Latest metrics",
    width: widthFor(name.length),
    kind: "number",
    isOptional: true,
    value,
    render: (run) => formatScore(value(run)),
  };
}

/** `isOneExperiment` leaves out what all its trials share, and shows each trial's colour on the charts. */
export function runColumns({ runs, groups, metricNames, asked }: RunTable, isOneExperiment: boolean): Column<Run>[] {
  const goals = [...new Set(groups.flatMap(({ metric }) => metric ?? []))];
  const best = goals.length === 1 ? `Best ${goals[0]}` : "Best";
  const settings = new Map(groups.map(({ id, settings }) => [id, flatten(settings)]));
  const columns: (Column<Run> | false)[] = [
    {
      key: "id",
      label: "Trial",
      width: isOneExperiment ? 116 : 100,
      isFixed: true,
      value: ({ id }) => id,
      render: ({ id }) => <TrialLink id={id} hasSwatch={isOneExperiment} />,
    },
    !isOneExperiment && {
      key: "experiment",
      label: "Experiment",
      width: 190,
      value: ({ experiment }) => experiment.name,
      render: ({ id, experiment }) => (
        <Link className="plain-link" href={experiment.reported ? `/trials/${id}` : `/experiments/${experiment.id}`}>
          {experiment.name}
        </Link>
      ),
    },
    {
      key: "state",
      label: "State",
      width: 112,
      value: ({ state }) => state,
      render: ({ state }) => <StateBadge state={state} />,
    },
    {
      key: "best",
      label: best,
      width: widthFor(Math.max(9, best.length)),
      kind: "number",
      value: ({ metric, diverged }) => (diverged ? NaN : metric),
      render: ({ metric, diverged }) => (diverged ? <span className="bad">diverged</span> : formatScore(metric)),
    },
    !isOneExperiment && {
      key: "metric",
      label: "Metric",
      width: 168,
      isOptional: goals.length <= 1,
      value: ({ experiment }) => experiment.metric,
    },
    ...metricNames.map((name) => metricColumn(name, asked.indexOf(name))),
    { key: "steps", label: "Steps", width: 80, kind: "number", value: ({ steps }) => steps },
    {
      key: "duration",
      label: "Duration",
      width: 92,
      kind: "number",
      value: ({ created, ended }) => Math.round(((ended ?? Date.now()) - created) / 1000),
      render: ({ created, ended, state }) =>
        ended === null && state !== "running" ? NONE : <Duration from={created} to={ended} />,
    },
    {
      key: "created",
      label: "Created",
      width: 116,
      kind: "time",
      isOptional: isOneExperiment,
      value: ({ created }) => created,
    },
    { key: "ended", label: "Ended", width: 116, kind: "time", isOptional: true, value: ({ ended }) => ended },
    !isOneExperiment && {
      key: "owner",
      label: "Owner",
      width: 96,
      isOptional: true,
      value: ({ experiment }) => experiment.owner,
    },
    ...keyColumns(
      "Hyperparameters",
      runs.map((run) => run.hyperparameters),
      USUAL_HYPERPARAMETERS,
      (run) => run.hyperparameters,
    ),
    ...(isOneExperiment
      ? []
      : keyColumns("Settings", [...settings.values()], USUAL_SETTINGS, (run) => settings.get(run.experiment.id))),
  ];
  return columns.filter((column) => column !== false);
}
