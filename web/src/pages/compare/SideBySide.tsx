import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Run } from "../../api/runs";
import { Swatch } from "../../components/Badges";
import { Button } from "../../components/Button";
import { exactText } from "../../lib/format";
import { saveCsv } from "../../lib/save";

export interface Entry {
  id: number;
  run: Run;
  label: string;
  color: string;
  href: string;
}

export interface Aspect {
  key: string;
  /** One for each entry. */
  values: unknown[];
  show: (value: unknown) => string;
  isMarked?: (value: unknown, index: number) => boolean;
}

interface Props {
  label: string;
  entries: Entry[];
  aspects: Aspect[];
  controls: ReactNode;
  empty?: ReactNode;
}

/** A column for each trial, and a row for each aspect. */
export function SideBySide({ label, entries, aspects, controls, empty }: Props) {
  const save = () =>
    saveCsv(
      [["key", ...entries.map((entry) => entry.label)], ...aspects.map(({ key, values }) => [key, ...values])],
      label.toLowerCase().replaceAll(" ", "-"),
    );
  return (
    <div className="card">
      <div className="toolbar">
        {controls}
        <span className="spacer" />
        <Button icon="download" onClick={save}>
          Export CSV
        </Button>
      </div>
      {aspects.length === 0 ? (
        empty
      ) : (
        <div className="plain side-by-side">
          <table aria-label={label}>
            <thead>
              <tr>
                <th scope="col">Key</th>
                {entries.map(({ id, label: name, color, href }) => (
                  <th key={id} scope="col" title={name}>
                    <Swatch color={color} />
                    <Link href={href}>{name}</Link>
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {aspects.map(({ key, values, show, isMarked }) => (
                <tr key={key}>
                  <th scope="row" title={key}>
                    {key}
                  </th>
                  {values.map((value, index) => (
                    <td key={index} title={exactText(value)} className={value == null ? "soft" : undefined}>
                      {value != null && isMarked?.(value, index) ? <mark>{show(value)}</mark> : show(value)}
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </div>
  );
}
