// Colours are the names of CSS variables, so that they follow the theme.

const SERIES = 10;
const RAMP = [0, 1, 2, 3, 4, 5, 6].map((step) => `--ramp-${step}`);

export function seriesColor(index: number): string {
  return `--series-${((index % SERIES) + SERIES) % SERIES}`;
}

/** `share` is 0 for the best and 1 for the worst. */
export function rampColor(share: number): string {
  return RAMP[Math.min(RAMP.length - 1, Math.floor(share * RAMP.length))] ?? "--faint";
}
