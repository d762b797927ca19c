// Curves, as a drawing for Plot.
import { countOf, formatNumber } from "../lib/format";
import { drawDot, drawMarker, type Frame, type Pen } from "./canvas";
import type { Drawing, Hover, Point } from "./Plot";
import { extent, linearScale, logScale, type Scale } from "./scale";
import { extentWithoutOutliers, nearestIndex } from "./series";

const MOST_DOTS = 12;
const MOST_IN_TOOLTIP = 8;
const MANY_LINES = 12;
const CLICK_REACH = 5;

export interface Line {
  label: string;
  color: string;
  /** Ascending. */
  xs: number[];
  ys: number[];
  /** If `ys` is smoothed. */
  raw?: number[];
  isStrong?: boolean;
  href?: string;
}

export interface LineOptions {
  x?: Scale;
  isLog?: boolean;
  clipsOutliers?: boolean;
  startsAtZero?: boolean;
  describeX?: (x: number) => string;
}

// Stroking costs more than linear time in a path that crosses itself, so a long one is drawn in pieces.
function stroke({ context }: Pen, { toX, toY }: Frame, xs: number[], ys: number[]): void {
  let isDown = false;
  context.beginPath();
  xs.forEach((value, i) => {
    const [x, y] = [toX(value), toY(ys[i] ?? NaN)];
    if (isDown) context.lineTo(x, y);
    else context.moveTo(x, y);
    isDown = !Number.isNaN(y);
    if (i % 64 < 63) return;
    context.stroke();
    context.beginPath();
    context.moveTo(x, y);
  });
  context.stroke();
}

function paintLine(pen: Pen, frame: Frame, { xs, ys, raw, color }: Line, width: number): void {
  const { context } = pen;
  context.strokeStyle = context.fillStyle = pen.color(color);
  context.lineWidth = width;
  stroke(pen, frame, xs, ys);
  context.textAlign = "center";
  let lastCross = -Infinity;
  xs.forEach((value, i) => {
    const x = frame.toX(value);
    if (!Number.isFinite((raw ?? ys)[i])) {
      if (x - lastCross >= 8) context.fillText("✕", (lastCross = x), frame.top + 3);
    } else if (xs.length <= MOST_DOTS || !(Number.isFinite(ys[i - 1]) || Number.isFinite(ys[i + 1]))) {
      drawDot(pen, x, frame.toY(ys[i] ?? NaN), width + 0.9);
    }
  });
}

function paintAll(pen: Pen, frame: Frame, lines: Line[]): void {
  const { context } = pen;
  const areMany = lines.length > MANY_LINES;
  const hairline = 1 / devicePixelRatio; // by far the quickest to draw
  for (const { xs, raw, color } of areMany ? [] : lines) {
    Object.assign(context, { globalAlpha: 0.22, lineWidth: 1, strokeStyle: pen.color(color) });
    if (raw) stroke(pen, frame, xs, raw);
  }
  for (const line of lines.toSorted((a, b) => Number(a.isStrong ?? 0) - Number(b.isStrong ?? 0))) {
    const isDense = !line.raw && line.xs.length > (frame.right - frame.left) / 2;
    context.globalAlpha = areMany && !line.isStrong ? 0.7 : 1;
    paintLine(pen, frame, line, isDense ? (areMany ? hairline : 1) : line.isStrong ? 2.4 : areMany ? 1.2 : 1.6);
  }
}

// The height of a line at a pixel, between its two points there.
function heightAt({ xs, ys }: Line, { toX, toY }: Frame, index: number, x: number): number {
  const [x0, y0] = [toX(xs[index] ?? NaN), toY(ys[index] ?? NaN)];
  const other = index + (x < x0 ? -1 : 1);
  const y = y0 + ((toY(ys[other] ?? NaN) - y0) * (x - x0)) / (toX(xs[other] ?? NaN) - x0);
  return Number.isNaN(y) ? y0 : y;
}

function hoverAt(point: Point, frame: Frame, lines: Line[], describeX: (x: number) => string): Hover | null {
  const near = lines
    .filter(({ xs }) => xs.length > 0)
    .map((line) => {
      const index = nearestIndex(line.xs, frame.fromX(point.x));
      const beyond = Math.max(0, frame.toX(line.xs[0] ?? NaN) - point.x, point.x - frame.toX(line.xs.at(-1) ?? NaN));
      const above = heightAt(line, frame, index, point.x);
      const distance = Math.hypot(beyond, (Number.isNaN(above) ? frame.top : above) - point.y);
      return { line, at: line.xs[index] ?? NaN, distance };
    })
    .sort((a, b) => a.distance - b.distance);
  const [nearest] = near;
  if (!nearest) return null;
  const x = frame.toX(nearest.at);
  const shown = near
    .map(({ line }) => ({ line, index: nearestIndex(line.xs, nearest.at) }))
    .filter(({ line, index }) => Math.abs(frame.toX(line.xs[index] ?? NaN) - x) <= 3)
    .slice(0, MOST_IN_TOOLTIP)
    .map(({ line, index }) => ({ line, value: line.ys[index] ?? NaN, raw: line.raw?.[index] }));
  return {
    x,
    y: frame.toY(shown[0]?.value ?? NaN),
    title: describeX(nearest.at),
    rows: shown
      .toSorted((a, b) => b.value - a.value)
      .map(({ line, value, raw }) => ({
        label: line.label,
        color: line.color,
        value: formatNumber(value) + (raw === undefined ? "" : ` (${formatNumber(raw)})`),
        isStrong: line === nearest.line,
      })),
    href: nearest.distance <= CLICK_REACH ? nearest.line.href : undefined,
    paint(pen) {
      pen.context.fillStyle = pen.color("--faint");
      pen.context.fillRect(Math.round(x), frame.top, 1, frame.bottom - frame.top);
      if (lines.length > 2) paintLine(pen, frame, nearest.line, 2.4);
      for (const { line, value } of shown) drawMarker(pen, x, frame.toY(value), line.color);
    },
  };
}

export function lineDrawing(lines: Line[], options: LineOptions = {}): Drawing {
  const { isLog = false, describeX = (x) => `Step ${formatNumber(x, 9)}` } = options;
  const values = lines.map(({ ys, raw }) => (raw && lines.length <= MANY_LINES ? raw : ys));
  const range = (options.clipsOutliers ? extentWithoutOutliers : extent)(values, isLog) ?? (isLog ? [1, 10] : [0, 1]);
  const y = isLog
    ? logScale(range, { margin: 0.05 })
    : options.startsAtZero
      ? linearScale([0, range[1] * 1.08 || 1])
      : linearScale(range, { margin: 0.05 });
  return {
    x: options.x ?? linearScale(extent(lines.map(({ xs }) => xs)) ?? [0, 1], { isWhole: true }),
    y,
    paint: (pen, frame) => paintAll(pen, frame, lines),
    hoverAt: (point, frame) => hoverAt(point, frame, lines, describeX),
  };
}

export function describeLines(name: string, lines: Line[]): string {
  const across = extent(lines.map(({ xs }) => xs));
  const values = extent(lines.map(({ ys }) => ys));
  const span = ([low, high]: [number, number]) => `${formatNumber(low)} to ${formatNumber(high)}`;
  const count = countOf(lines.length, "curve");
  return `${name}: ${count}${across ? ` over ${span(across)}` : ""}${values ? `, with values from ${span(values)}` : ""}`;
}
