import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { ActionButtons } from "../../actions/ActionButtons";
import { DELETE, EXPERIMENT_ACTIONS } from "../../actions/steering";
import { useExperiment } from "../../api/queries";
import { useRuns } from "../../api/runs";
import type { ExperimentDetails } from "../../api/types";
import { experimentsPath, mayChange, maySubmit, useMe } from "../../app/session";
import { StateBadge, Tags } from "../../components/Badges";
import { Icon } from "../../components/Icon";
import { Page } from "../../components/Page";
import { Await } from "../../components/States";
import { Tabs } from "../../components/Tabs";
import { Ago } from "../../components/Time";
import { textAt } from "../../lib/tree";
import { useAskedMetrics } from "../runs/columns";
import { Checkpoints } from "../shared/Checkpoints";
import { GivenConfig } from "../shared/GivenConfig";
import { Origin } from "../shared/Origin";
import { Snapshot } from "../shared/Snapshot";
import { Hyperparameters } from "./Hyperparameters";
import { Overview } from "./Overview";
import { Rungs } from "./Rungs";
import { hasSpace, searcherOf } from "./searcher";
import { Summary } from "./Summary";

function Actions({ experiment }: { experiment: ExperimentDetails }) {
  const me = useMe();
  return (
    <>
      <ActionButtons
        noun="experiment"
        actions={EXPERIMENT_ACTIONS}
        targets={mayChange(me, experiment.owner) ? [experiment] : []}
        onDone={(action) => action === DELETE && navigate("/", { replace: true })}
      />
      {maySubmit(me) && (
        <Link className="button" href={`/new?from=${experiment.id}`}>
          <Icon name="fork" />
          Fork
        </Link>
      )}
    </>
  );
}

function Experiment({ experiment }: { experiment: ExperimentDetails }) {
  const me = useMe();
  const { id, config, reported } = experiment;
  const table = useRuns({ experiment: id, metric: useAskedMetrics() }, experiment.trial_counts);
  const description = textAt(config, "description");
  return (
    <Page
      title={experiment.name}
      trail={[["Experiments", experimentsPath(me)]]}
      badges={
        <>
          <StateBadge state={experiment.state} />
          <Tags tags={[...(experiment.archived ? ["archived"] : []), ...experiment.labels]} />
        </>
      }
      summary={
        <>
          Experiment {id} · {!me.read_only && `${experiment.owner} · `}
          <Ago time={experiment.created} />
          {description && ` · ${description}`}
        </>
      }
      actions={<Actions experiment={experiment} />}
    >
      <Summary experiment={experiment} />
      <Tabs
        label="Experiment"
        tabs={[
          {
            key: "overview",
            label: "Overview",
            content: <Await query={table}>{(data) => <Overview experiment={experiment} table={data} />}</Await>,
          },
          hasSpace(experiment) && {
            key: "hyperparameters",
            label: "Hyperparameters",
            content: <Await query={table}>{(data) => <Hyperparameters experiment={experiment} table={data} />}</Await>,
          },
          /^(adaptive_asha|async_halving)$/.test(searcherOf(experiment)) && {
            key: "rungs",
            label: "Rungs",
            content: <Rungs experiment={experiment} />,
          },
          { key: "checkpoints", label: "Checkpoints", content: <Checkpoints experiment={experiment} /> },
          {
            key: "config",
            label: "Config",
            content: (
              <div className="split">
                <GivenConfig experiment={experiment} />
                <Origin origin={experiment.origin} />
              </div>
            ),
          },
          !reported && { key: "code", label: "Code", content: <Snapshot experiment={experiment} /> },
        ]}
      />
    </Page>
  );
}

export function ExperimentPage({ id }: { id: number }) {
  return <Await query={useExperiment(id)}>{(experiment) => <Experiment experiment={experiment} />}</Await>;
}
