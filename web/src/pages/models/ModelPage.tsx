import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { send } from "../../api/client";
import { useGet, useList } from "../../api/queries";
import type { Model, Version } from "../../api/types";
import { mayChange, useMe } from "../../app/session";
import { Tags } from "../../components/Badges";
import { Button } from "../../components/Button";
import { Card, Page } from "../../components/Page";
import { Await } from "../../components/States";
import { Ago } from "../../components/Time";
import { numberParameter, useParameters } from "../../hooks/address";
import { useAction } from "../../hooks/useAction";
import { countOf, formatBytes } from "../../lib/format";
import { Table } from "../../table/Table";
import { scoreOf } from "./Lineage";
import { VersionDetails } from "./VersionDetails";

function Versions({ model, versions }: { model: Model; versions: Version[] }) {
  const wanted = numberParameter(useParameters(), "version");
  const chosen = versions.find(({ version }) => version === wanted) ?? versions[0];
  const isOwn = mayChange(useMe(), model.owner);
  const { runIfConfirmed } = useAction();
  const remove = () =>
    runIfConfirmed(
      `Delete ${model.name}`,
      `Its files and aliases are removed for good: ${countOf(versions.length, "version")}.`,
      () => send("DELETE", `/models/${model.name}`).then(() => navigate("/models", { replace: true })),
    );
  return (
    <Page
      title={model.name}
      trail={[["Models", "/models"]]}
      summary={
        <>
          {model.owner} · <Ago time={model.created} />
        </>
      }
      actions={
        isOwn && (
          <Button icon="trash" onClick={remove}>
            Delete model
          </Button>
        )
      }
    >
      <Card title="Versions" flush>
        <Table
          label="Versions"
          rows={versions}
          limit={8}
          isCurrent={(row) => row === chosen}
          columns={[
            {
              label: "Version",
              cell: (row) => (
                <Link href={`/models/${model.name}?version=${row.version}`} aria-current={row === chosen}>
                  Version {row.version}
                </Link>
              ),
            },
            { label: "Aliases", cell: ({ aliases }) => <Tags tags={aliases} /> },
            { label: "Score", cell: ({ lineage }) => scoreOf(lineage) },
            { label: "Comment", kind: "words", cell: ({ comment }) => comment },
            {
              label: "Size",
              kind: "number",
              cell: ({ files }) => formatBytes(files.reduce((sum, { size }) => sum + size, 0)),
            },
            { label: "Registered", cell: ({ created }) => <Ago time={created} /> },
          ]}
        />
      </Card>
      {chosen && <VersionDetails key={chosen.version} version={chosen} isOwn={isOwn} isLast={versions.length === 1} />}
    </Page>
  );
}

export function ModelPage({ name }: { name: string }) {
  const path = `/models/${encodeURIComponent(name)}`;
  const model = useGet<Model>(path);
  const versions = useList<Version>(`${path}/versions`);
  return (
    <Await query={model}>
      {(data) => <Await query={versions}>{(all) => <Versions model={data} versions={all} />}</Await>}
    </Await>
  );
}
