import { useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { send } from "../../api/client";
import type { Version } from "../../api/types";
import { Button, DownloadButton, IconButton } from "../../components/Button";
import { Command } from "../../components/Code";
import { FormDialog, type Fields } from "../../components/Dialog";
import { Field, NAME_RULE } from "../../components/Inputs";
import { Card } from "../../components/Page";
import { useAction } from "../../hooks/useAction";
import { formatBytes } from "../../lib/format";
import { Table } from "../../table/Table";
import { Lineage } from "./Lineage";

function Aliases({ version: { model, version, aliases }, isOwn }: { version: Version; isOwn: boolean }) {
  const [isAdding, setAdding] = useState(false);
  const { runIfConfirmed } = useAction();
  const path = (alias: string) => `/models/${model}/aliases/${encodeURIComponent(alias)}`;
  const add = (fields: Fields) => send("PUT", path(fields("alias")), { version: String(version) });
  const remove = (alias: string) =>
    runIfConfirmed(`Remove ${alias}`, `Whatever asks for registry:${model}@${alias} will fail.`, () =>
      send("DELETE", path(alias)),
    );
  if (!isOwn) return null;
  return (
    <div className="row" role="group" aria-label="Aliases">
      {aliases.map((alias) => (
        <span key={alias} className="chip">
          {alias}
          <IconButton icon="close" label={`Remove the alias ${alias}`} onClick={() => remove(alias)} />
        </span>
      ))}
      <Button icon="plus" look="quiet" onClick={() => setAdding(true)}>
        Add alias
      </Button>
      {isAdding && (
        <FormDialog
          title={`Add an alias to version ${version}`}
          action="Add"
          onSubmit={add}
          onClose={() => setAdding(false)}
        >
          <Field label="Alias" name="alias" required {...NAME_RULE} hint="If another version has it, it moves here." />
        </FormDialog>
      )}
    </div>
  );
}

export function VersionDetails({ version, isOwn, isLast }: { version: Version; isOwn: boolean; isLast: boolean }) {
  const { model, version: number } = version;
  const path = `/models/${model}/versions/${number}`;
  const { runIfConfirmed } = useAction();
  const remove = () =>
    runIfConfirmed(
      `Delete version ${number}`,
      "Its files and aliases are removed for good, and its number is not used again.",
      () => send("DELETE", path).then(() => navigate(isLast ? "/models" : `/models/${model}`, { replace: true })),
    );
  const actions = (
    <>
      <DownloadButton path={`${path}/archive`} name={`${model}-${number}.tar`} />
      {isOwn && <IconButton icon="trash" label={`Delete version ${number}`} onClick={remove} />}
    </>
  );
  return (
    <div className="halves">
      <Card title={`Version ${number}`} actions={actions} flush>
        <div className="card-body stack">
          <Command text={`hone predict registry:${model}@${version.aliases[0] ?? number} new.csv`} />
          <Aliases version={version} isOwn={isOwn} />
        </div>
        <Table
          label="Files"
          rows={version.files}
          columns={[
            { label: "File", kind: "words", cell: (file) => file.path },
            { label: "Size", kind: "number", cell: ({ size }) => formatBytes(size) },
            {
              label: "SHA-256",
              cell: ({ sha256 }) => (
                <code className="soft" title={sha256}>
                  {sha256?.slice(0, 12)}
                </code>
              ),
            },
          ]}
        />
      </Card>
      <Lineage lineage={version.lineage} />
    </div>
  );
}
