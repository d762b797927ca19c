import { exactText } from "./format";
import type { Flat } from "./tree";

export interface KeySurvey {
  key: string;
  varies: boolean;
  isNumber: boolean;
  longest: number;
}

/** The keys of some maps, in the order in which they are first met. */
export function surveyKeys(maps: Flat[]): KeySurvey[] {
  const found = new Map<string, KeySurvey & { first: unknown }>();
  for (const map of maps) {
    for (const [key, value] of map) {
      const survey = found.get(key) ?? { key, varies: false, isNumber: true, longest: 0, first: value };
      found.set(key, survey);
      survey.varies ||= value !== survey.first && exactText(value) !== exactText(survey.first);
      if (typeof value === "number" || value === null) continue;
      survey.isNumber = false;
      survey.longest = Math.max(survey.longest, exactText(value).length);
    }
  }
  return [...found.values()];
}
