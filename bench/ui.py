"""The web UI in headless Chromium: how soon a page is usable with very many trials, or very long curves.

The trials are bench.history's. The long curves go through the API, as reported runs' do. A page is opened in
a new browser profile, so nothing is cached. Its time lasts from the start of navigation, or from the user's
input, to the frame after the one in which it is no longer busy and shows all the right values.
"""

import json
import math
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, Page, sync_playwright

from bench import environment, history, markdown, services
from bench.environment import BenchError, SetupError, progress
from bench.history import History
from bench.results import spread
from bench.server import verdict
from bench.services import Service

TARGET_MS = 1000
PATIENCE_MS = 30_000
WIDTH, HEIGHT = 1440, 900
STEPS = 300  # about, of each curve of the many trials
CHARTED = 200  # the most trials on one chart
SPIKE = 9
BATCH = 100_000  # records in a request
FLAGS = [
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {services.HOST}",
    "--no-proxy-server",
    "--disable-gpu",
]

# Looks at the page's text, its charts' descriptions and its tables' rows. Gives the time, and what is wrong.
WATCH = """async ([shows, hides, patience]) => {
  const frame = () => new Promise(requestAnimationFrame);
  const end = performance.now() + patience;
  let faults = ["it is still busy"];
  for (; faults.length > 0 && performance.now() < end; await frame()) {
    const main = document.querySelector("main[aria-busy=false]");
    if (!main) continue;
    const charts = [...main.querySelectorAll("canvas")].map((canvas) => `${canvas.ariaLabel}\\n`);
    const rows = [...main.querySelectorAll("tr[aria-rowindex]")].map(
      (row) => `row ${row.ariaRowIndex - 1}: ${row.cells[1].textContent}|`,
    );
    const shown = [main.textContent, ...charts, ...rows].join();
    faults = shows.filter((text) => !shown.includes(text)).map((text) => `it lacks ${text}`);
    if (hides && shown.includes(hides)) faults.push(`it still has ${hides}`);
  }
  await frame();
  return [performance.now() - (window.lastInput ?? 0), faults];
}"""
NOTE_INPUT = """for (const kind of ["pointerup", "input"])
  addEventListener(kind, (event) => (window.lastInput = event.timeStamp), true)"""
# Axes and labels are grey, so a chart with no colour has drawn no data.
BLANK_CHARTS = """() => [...document.querySelectorAll("canvas[role=img]")].filter((canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return !data.some((red, i) => i % 4 === 0 && data[i + 3] > 64 && Math.abs(red - data[i + 2]) > 60);
}).map((canvas) => canvas.ariaLabel)"""


@dataclass(frozen=True)
class Step:
    name: str
    action: str | Callable[[Page], None]  # an address to open, or what is done on the page of the step before
    shows: tuple[str, ...]
    hides: str = ""


def trial_steps(past: History) -> list[Step]:
    def sort(page: Page) -> None:
        page.get_by_role("button", name=f"Best {history.METRIC}").click()

    def search(page: Page) -> None:
        page.get_by_role("searchbox").fill("large completed")

    def best_of(trials: int) -> str:
        return f"row 1: Trial {min(range(trials, 0, -1), key=history.metric)}|"

    every, large = f"{past.trials:,} trials", f"{past.large:,} trials"
    experiments = f"{past.experiments:,} experiments"
    curves = [f"{name}: {min(CHARTED, past.large)} curves over 1 to {past.steps}," for name in history.NAMES]
    plots = f"Parallel coordinates of {large}", f"{history.METRIC} by learning_rate: {large}"
    return [
        Step(f"The table of {every}", "/runs", (f"row 1: Trial {past.trials}|", every)),
        Step("... sorted by the metric", sort, (best_of(past.trials),)),
        Step("... searched", search, (f"{past.large // 4:,} of {every}",)),
        Step(f"The table of {experiments}", "/", (f"row 1: {past.experiments}|", experiments)),
        Step(f"An experiment of {large}: curves", "/experiments/1", (best_of(past.large), large, *curves)),
        Step("Its parallel coordinates", "/experiments/1?tab=hyperparameters", (best_of(past.large), *plots)),
    ]


def report_curve(service: Service, number: int, points: int) -> int:
    """A noisy loss that ends at 0. The first has one spike, in its last third. Returns the trial's id."""
    losses = {
        step: 0.1 + (2 + number % 5) * math.exp(-4 * step / points) + 0.3 * history.value(number, step)
        for step in range(1, points)
    }
    losses |= {points: 0} | ({points * 7 // 10 + 1: SPIKE} if number == 0 else {})
    lines = [json.dumps({"step": step, "train_loss": loss}) + "\n" for step, loss in losses.items()]
    with service.client() as client:
        body = {"run": {"status": "completed", "name": f"long-{number}"}}
        trial: int = client.call("PUT", f"/reports/long-{number}", body)["trial"]
        for first in range(0, points, BATCH):
            batch = "".join(lines[first : first + BATCH]).encode()
            client.send("POST", f"/trials/{trial}/metrics", batch, "application/jsonl")
    return trial


def curve_steps(trials: list[int], points: int) -> list[Step]:
    def zoom(page: Page) -> None:
        chart = page.locator("canvas[role=img]")
        chart.hover(position={"x": WIDTH // 2, "y": 100})
        page.mouse.down()
        page.mouse.move(WIDTH, HEIGHT // 2)
        page.mouse.up()

    def chart(curves: str) -> str:
        return f"train_loss: {curves} over 1 to {points:,}, with values from 0 to {SPIKE}\n"

    curves, compared = f"{len(trials)} curves", f"/compare?trials={trials[0]}-{trials[-1]}"
    zoomed = f"to {points:,}, with values from 0 to {SPIKE}\n", "Reset zoom"
    return [
        Step(f"{curves} of {points:,} points", compared, (chart(curves),)),
        Step("... zoomed to their second half", zoom, zoomed, hides=chart(curves)),
        Step("A trial with one of them", f"/trials/{trials[0]}", (chart("1 curve"),)),
    ]


def new_page(browser: Browser, url: str, service: Service) -> Page:
    token = service.headers["Authorization"].removeprefix("Bearer ")
    return browser.new_page(
        viewport={"width": WIDTH, "height": HEIGHT},
        locale="en-US",
        storage_state={
            "origins": [{"origin": url, "localStorage": [{"name": "hone.token", "value": token}]}]
        },
    )


def time_steps(browser: Browser, service: Service, times: dict[Step, list[float]]) -> None:
    """Adds the milliseconds of one round."""
    url = f"http://{services.HOST}:{service.port}"
    page = browser.new_page()
    for step, own in times.items():
        watch = f"window.watched = ({WATCH})({json.dumps([step.shows, step.hides, PATIENCE_MS])}); 0"
        if isinstance(step.action, str):
            page.close()
            page = new_page(browser, url, service)
            page.add_init_script(f"{NOTE_INPUT}; {watch}")
            page.goto(url + step.action)
        else:
            page.evaluate(watch)
            step.action(page)
        milliseconds, faults = page.evaluate("window.watched")
        faults += [f"a blank chart, {name}" for name in page.evaluate(BLANK_CHARTS)]
        if faults:
            raise BenchError(f"{step.name} ({page.url}): {'; '.join(faults)}")
        own.append(milliseconds)
    page.close()


def chromium_program() -> str:
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        raise SetupError("chromium is not on PATH. Install your system's package of it.")
    return path


def run(trials: int, curves: int, points: int, rounds: int) -> None:
    chromium = chromium_program()
    versions = environment.versions(with_hone=True, packages=("playwright",))
    in_all = math.ceil(trials * 10 / 9)  # so that the large experiment has as many as were asked for
    past = History(in_all, in_all * len(history.NAMES) * STEPS)
    times: dict[Step, list[float]] = {}

    with TemporaryDirectory(prefix="hone-bench-") as name, sync_playwright() as playwright:
        many, long = Path(name, "many"), Path(name, "long")
        progress(f"Writing {past.trials:,} trials and {past.points:,} points")
        with services.hone(many):
            database = services.hone_database(many)
        history.fill(database, past)
        progress(f"Reporting {curves} curves of {points:,} points")
        with services.hone(long) as service:
            reported = [report_curve(service, number, points) for number in range(curves)]
        os.sync()  # or the rounds would share the machine with those writes
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        versions["chromium"] = browser.version
        for folder, steps in [(many, trial_steps(past)), (long, curve_steps(reported, points))]:
            own: dict[Step, list[float]] = {step: [] for step in steps}
            with services.hone(folder) as service:
                for number in range(1, rounds + 1):
                    time_steps(browser, service, own)
                    progress(f"round {number}: {', '.join(f'{each[-1]:.0f}' for each in own.values())} ms")
            times |= own

    cells = [
        {"Page": step.name, "Usable after": spread(own, 0, " ms"), "Target": verdict(own, TARGET_MS, "ms")}
        for step, own in times.items()
    ]
    print(
        f"{markdown.table(cells)}\n\n"
        f"- Each of the many trials has {len(history.NAMES)} curves of {past.steps} points. "
        f"An experiment charts {CHARTED} trials at a time.\n"
        f"- The window is {WIDTH} by {HEIGHT}. The browser has no GPU, and shares the server's cores.\n"
        f"- Rounds: {rounds}; cells are medians (min-max).\n"
        f"{environment.footnote(versions, cores=environment.usable_cores())}"
    )
