import type { ExperimentDetails } from "../../api/types";
import { Yaml } from "../../components/Code";
import { Card } from "../../components/Page";

export function GivenConfig({ experiment: { config, reported } }: { experiment: ExperimentDetails }) {
  return (
    <Card title={reported ? "Config" : "Experiment file"} flush>
      <Yaml label="Config" value={config} />
    </Card>
  );
}
