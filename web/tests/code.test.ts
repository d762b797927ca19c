import { expect, test, vi } from "vitest";
import { codeFiles } from "../src/pages/new/code";

vi.mock("../src/api/client", () => ({})); // it needs a browser

test("an upload leaves out runs, sweeps and clutter", () => {
  const kept = ["train.py", "run.json", "runs/notes.txt", "runs/ab/x.py"];
  const others = ["runs/a/run.json", "runs/a/model/w", "sweep/owner.lock", "sweep/hone.db", "a/.DS_Store", "b.pyc"];
  const chosen = [...kept, ...others].map((path) => ({ webkitRelativePath: `code/${path}` }) as File);
  expect(codeFiles(chosen).map(({ path }) => path)).toEqual(kept);
});
