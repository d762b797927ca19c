import { saveUrl } from "../lib/save";
import { isTree } from "../lib/tree";
import { setToken, token } from "./token";
import type { Page } from "./types";

const PREFIX = "/api/v1";
const MOST_ITEMS = 1000;

type Scalar = string | number | boolean;
export type Query = Record<string, Scalar | Scalar[] | undefined>;

function keyOf(item: unknown): unknown {
  return isTree(item) ? (item.id ?? item.version ?? item.name ?? item.owner ?? item) : item;
}

export class ApiError extends Error {
  /** 0 if the server did not answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

function urlOf(path: string, query: Query = {}): string {
  const parameters = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const each of [value ?? []].flat()) parameters.append(name, String(each));
  }
  return PREFIX + path + (parameters.size > 0 ? `?${parameters}` : "");
}

async function request(url: string, init: RequestInit, bearer = token.get()): Promise<Response> {
  const headers = new Headers(init.headers);
  if (bearer) headers.set("Authorization", `Bearer ${bearer.replace(/[^!-~]/g, "?")}`);
  const response = await fetch(url, { ...init, headers }).catch((error: unknown) => {
    throw init.signal?.aborted ? error : new ApiError(0, "The server does not answer. Check that it is running.");
  });
  if (response.ok) return response;
  const body: unknown = await response.json().catch(() => null);
  // A wrong old password is a 401 too, and does not end the sign-in.
  if (response.status === 401 && bearer === token.get() && !url.endsWith("/me/password")) setToken(null);
  const message = isTree(body) && typeof body.error === "string" ? body.error : `HTTP status ${response.status}.`;
  throw new ApiError(response.status, message);
}

export async function get<T>(path: string, query?: Query, signal?: AbortSignal): Promise<T> {
  return (await request(urlOf(path, query), { signal })).json() as Promise<T>;
}

export async function getText(path: string, query?: Query): Promise<string> {
  return (await request(urlOf(path, query), {})).text();
}

/** Every page of a list. */
export async function getAll<T>(path: string, query?: Query): Promise<T[]> {
  const items: T[] = [];
  for (let offset = 0; ;) {
    const page = await get<Page<T>>(path, { ...query, limit: MOST_ITEMS, offset });
    // A list that has grown at its head repeats the end of the page before.
    const known = new Set(items.map(keyOf));
    items.push(...page.items.filter((item) => !known.has(keyOf(item))));
    offset += page.items.length;
    if (page.items.length === 0 || offset >= page.total) return items;
  }
}

/** A Blob is sent as it is, and any other body as JSON. */
export async function send<T>(method: "POST" | "PUT" | "PATCH" | "DELETE", path: string, body?: object): Promise<T> {
  const content =
    body === undefined || body instanceof Blob
      ? { body }
      : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return (await request(urlOf(path), { method, ...content })).json() as Promise<T>;
}

export async function checkToken(candidate: string): Promise<void> {
  await request(urlOf("/me"), {}, candidate);
}

/** Has the browser stream a reply to disk. A link cannot carry the token, so it carries a ticket. */
export async function download(path: string, query: Query, name: string): Promise<void> {
  const { ticket } = await send<{ ticket: string }>("POST", "/tickets", { path: PREFIX + path });
  saveUrl(urlOf(path, { ...query, ticket }), name);
}
