import { useState } from "react";
import { send } from "../../api/client";
import { useList } from "../../api/queries";
import type { Token, User } from "../../api/types";
import { isAdmin, useMe } from "../../app/session";
import { Button } from "../../components/Button";
import { Command } from "../../components/Code";
import { Dialog, Form, type Fields } from "../../components/Dialog";
import { Field, Select } from "../../components/Inputs";
import { Card } from "../../components/Page";
import { Await } from "../../components/States";
import { Ago } from "../../components/Time";
import { useAction } from "../../hooks/useAction";
import { formatTime } from "../../lib/format";
import { Table } from "../../table/Table";

function NewToken({ onClose }: { onClose: () => void }) {
  const me = useMe();
  const [secret, setSecret] = useState("");
  const others =
    useList<User>("/users", {}, { enabled: isAdmin(me) }).data?.filter(
      ({ name, active }) => active && name !== me.name,
    ) ?? [];
  const create = async (fields: Fields) => {
    const request = { name: fields("name"), days: Number(fields("days")), user: fields("user") || undefined };
    setSecret((await send<{ token: string }>("POST", "/tokens", request)).token);
  };
  return (
    <Dialog title="New token" onClose={onClose}>
      {secret ? (
        <div className="form">
          <p>
            Copy it now: it is not shown again. Commands read it from <code>HONE_TOKEN</code>.
          </p>
          <Command text={secret} label="Copy the token" />
          <div className="row form-end">
            <Button look="primary" autoFocus onClick={onClose}>
              Done
            </Button>
          </div>
        </div>
      ) : (
        <Form action="Create" onSubmit={create} onCancel={onClose}>
          <Field label="Name" name="name" required hint="What it is for, such as laptop or ci." />
          <Field
            label="Days"
            name="days"
            type="number"
            min={0}
            max={36_500}
            required
            defaultValue={90}
            hint="How long it lasts. 0 is for ever."
          />
          {isAdmin(me) && (
            <Select label="User" layout="above" name="user" options={[me, ...others].map(({ name }) => name)} />
          )}
        </Form>
      )}
    </Dialog>
  );
}

export function Tokens() {
  const seesAll = isAdmin(useMe());
  const tokens = useList<Token>("/tokens");
  const [isAdding, setAdding] = useState(false);
  const { runIfConfirmed } = useAction();
  const revoke = ({ id, name, owner }: Token) =>
    runIfConfirmed("Revoke the token", `Whatever uses “${name}” of ${owner} is signed out.`, () =>
      send("DELETE", `/tokens/${id}`),
    );
  const add = (
    <Button icon="plus" onClick={() => setAdding(true)}>
      New token
    </Button>
  );
  return (
    <Card
      title="Tokens"
      note={seesAll ? "Of all users, for commands, scripts and sign-ins" : "For commands, scripts and sign-ins"}
      actions={add}
      flush
    >
      <Await query={tokens}>
        {(all) => (
          <Table
            label="Tokens"
            rows={all.toReversed()}
            columns={[
              { label: "Name", kind: "words", cell: ({ name }) => name },
              seesAll && { label: "Owner", cell: ({ owner }) => owner },
              { label: "Created", cell: ({ created }) => <Ago time={created} /> },
              { label: "Expires", cell: ({ expires }) => (expires ? formatTime(Date.parse(expires)) : "Never") },
              {
                label: "Actions",
                kind: "actions",
                cell: (token) => (
                  <Button look="quiet" aria-label={`Revoke ${token.name}`} onClick={() => revoke(token)}>
                    Revoke
                  </Button>
                ),
              },
            ]}
          />
        )}
      </Await>
      {isAdding && <NewToken onClose={() => setAdding(false)} />}
    </Card>
  );
}
