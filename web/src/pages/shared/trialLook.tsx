// A trial has one colour on all of its experiment's charts and tables.
import { Link } from "wouter";
import { seriesColor } from "../../charts/palette";
import { Swatch } from "../../components/Badges";

export function trialLook(id: number): { label: string; color: string; href: string } {
  return { label: `Trial ${id}`, color: seriesColor(id - 1), href: `/trials/${id}` };
}

export function TrialLink({ id, hasSwatch }: { id: number; hasSwatch?: boolean }) {
  const { label, color, href } = trialLook(id);
  return (
    <>
      {hasSwatch && <Swatch color={color} />}
      <Link href={href}>{label}</Link>
    </>
  );
}
