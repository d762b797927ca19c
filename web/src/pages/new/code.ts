import { send } from "../../api/client";
import { formatBytes } from "../../lib/format";
import { packTar } from "../../lib/tar";

const MOST_BYTES = 100 << 20;
const LEFT_OUT = /(^|\/)(\.git|\.venv|__pycache__|\.\w+_cache)\/|(^|\/)(\.git|\.DS_Store)$|\.pyc$/;
// Captures the folder of a run or a sweep.
const RUN_MARK = /^(.+\/)(?:run\.json|owner\.lock)$/;

export function codeFiles(chosen: File[]): { path: string; content: File }[] {
  const files = chosen
    .map((content) => ({ path: content.webkitRelativePath.replace(/^[^/]*\//, "") || content.name, content }))
    .filter(({ path }) => !LEFT_OUT.test(path));
  const runs = files.flatMap(({ path }) => RUN_MARK.exec(path)?.[1] ?? []);
  return files.filter(({ path }) => !runs.some((run) => path.startsWith(run)));
}

/** Returns what a submission takes as its `code`. */
export async function uploadCode(chosen: File[]): Promise<string> {
  const files = codeFiles(chosen);
  // Its rules are applied by the command alone, and they may be what keeps a secret out of the snapshot.
  if (files.some(({ path }) => path === ".detignore"))
    throw new Error(
      "That folder has a .detignore, which a browser does not apply. Submit it with hone experiment create FILE DIR.",
    );
  const tar = packTar(files);
  if (tar.size > MOST_BYTES)
    throw new Error(
      `That folder has ${formatBytes(tar.size)}, and code may have ${formatBytes(MOST_BYTES)}. Choose one without the data.`,
    );
  return (await send<{ upload: string }>("POST", "/uploads/code", tar)).upload;
}
