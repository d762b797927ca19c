import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import { getText } from "../../api/client";
import type { ExperimentDetails, FileEntry, Trial } from "../../api/types";
import { Code } from "../../components/Code";
import { exactFacts, Facts } from "../../components/Facts";
import { Card } from "../../components/Page";
import { Await } from "../../components/States";
import { flatten } from "../../lib/tree";
import { GivenConfig } from "../shared/GivenConfig";
import { Origin } from "../shared/Origin";

function Resolved({ id }: { id: number }) {
  const text = useQuery({
    queryKey: ["config.yaml", id],
    queryFn: () => getText(`/trials/${id}/file`, { path: "config.yaml" }),
  });
  return (
    <Card title="Resolved config" note="Every key, as the trial ran with it" flush>
      <Await query={text}>{(yaml) => <Code label="Config" text={yaml} isYaml />}</Await>
    </Card>
  );
}

interface Props {
  trial: Trial;
  experiment: ExperimentDetails;
  listing: UseQueryResult<{ files: FileEntry[] }>;
}

export function Config({ trial, experiment, listing }: Props) {
  const hyperparameters = flatten(trial.hyperparameters);
  return (
    <div className="split">
      <Await query={listing}>
        {({ files }) =>
          files.some(({ path }) => path === "config.yaml") ? (
            <Resolved id={trial.id} />
          ) : (
            <GivenConfig experiment={experiment} />
          )
        }
      </Await>
      <div className="stack">
        {hyperparameters.size > 0 && (
          <Card title="Hyperparameters">
            <Facts facts={exactFacts(hyperparameters)} />
          </Card>
        )}
        <Origin origin={experiment.origin} />
      </div>
    </div>
  );
}
