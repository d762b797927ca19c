import { useEffect, useState } from "react";
import { get } from "../../../api/client";
import type { LogPiece } from "../../../api/types";
import { logLines } from "../../../lib/logText";

const TAIL = 2000;
export const MOST_LINES = 50_000;
const BLOCK_LINES = 200;
const PAUSE = 1000;

/** Lines are kept in blocks, so that new ones do not make the old ones render again. */
export interface Block {
  id: number;
  lines: string[];
}

export interface Log {
  blocks: Block[];
  count: number;
  /** Whether it has read to the present end, or to `MOST_LINES`. */
  isRead: boolean;
  /** What is missing from the log. */
  lacks?: "start" | "end";
  error?: Error;
}

function extended(log: Log, lines: string[], dropsOldest: boolean): Log {
  const blocks = [...log.blocks];
  let { count, lacks } = log;
  const fresh = dropsOldest ? lines : lines.slice(0, MOST_LINES - count);
  if (fresh.length < lines.length) lacks = "end";
  const open = fresh.length > 0 ? blocks.pop() : undefined;
  const pending = (open?.lines ?? []).concat(fresh);
  for (let at = 0; at < pending.length; at += BLOCK_LINES)
    blocks.push({ id: (open?.id ?? 0) + at / BLOCK_LINES, lines: pending.slice(at, at + BLOCK_LINES) });
  for (count += fresh.length; count > MOST_LINES; lacks = "start") count -= blocks.shift()?.lines.length ?? count;
  return { ...log, blocks, count, lacks, error: undefined };
}

/** Follows a trial's log until it has ended. The caller remounts to change the arguments. */
export function useLog(trial: number, search: string, isFromStart: boolean): Log {
  const [log, setLog] = useState<Log>({ blocks: [], count: 0, isRead: false });
  useEffect(() => {
    const stop = new AbortController();
    const isTail = !search && !isFromStart;
    const follow = async () => {
      let own: Log = { blocks: [], count: 0, isRead: false };
      let offset = isTail ? undefined : 0;
      for (let isOver = false; !isOver && !stop.signal.aborted;) {
        let hasMore = false;
        try {
          const query = offset === undefined ? { tail: TAIL } : { offset, search: search || undefined };
          const piece = await get<LogPiece>(`/trials/${trial}/logs`, query, stop.signal);
          const lines = logLines(piece.text);
          if (offset === undefined && (lines.length >= TAIL || piece.more)) own = { ...own, lacks: "start" };
          own = extended(own, lines, isTail);
          [offset, hasMore, isOver] = [piece.offset, piece.more, piece.ended || own.lacks === "end"];
          own.isRead ||= !hasMore || isOver;
        } catch (error) {
          own = { ...own, error: error as Error };
        }
        if (!stop.signal.aborted) setLog(own);
        if (!hasMore) await new Promise((resolve) => setTimeout(resolve, own.error ? 5 * PAUSE : PAUSE));
      }
    };
    void follow();
    return () => stop.abort();
  }, [trial, search, isFromStart]);
  return log;
}

export async function wholeLog(trial: number): Promise<Blob> {
  const parts: Blob[] = [];
  for (let piece = { offset: 0, more: true, text: "" }; piece.more; parts.push(new Blob([piece.text])))
    piece = await get<LogPiece>(`/trials/${trial}/logs`, { offset: piece.offset });
  return new Blob(parts, { type: "text/plain" });
}
