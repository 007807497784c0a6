// Keeps answers fresh without overloading the aggregator.
import { type ApiError, asApiError, now } from "./client";

/** With neither data nor an error it is loading. With both, the data is stale. */
export interface Answer<T> {
  data?: T;
  /** When the data came. */
  time?: number;
  error?: ApiError;
  /** A newer answer is overdue, though nothing has failed. */
  late?: boolean;
}

export function isStale(answer: Answer<unknown>): boolean {
  return answer.data !== undefined && (answer.error !== undefined || answer.late === true);
}

const INTERVAL_MS = 10_000;
const LATE_MS = 20_000;
/** A question rests for this many times as long as it took. */
const REST_FACTOR = 4;

/** After these, even a question whose answer cannot change is asked again. */
const PASSING = ["UNAVAILABLE", "RESOURCE_EXHAUSTED"];

const pollers = new Set<Poller<unknown>>();
const watchers = new Set<() => void>();
let paused = false;

/** One question, which is never asked again before its last answer is in. */
export class Poller<T> {
  answer: Answer<T> = {};
  private readonly stopped = new AbortController();
  private timer?: number;
  private asking = false;
  private due = false;

  constructor(
    private readonly ask: (signal: AbortSignal) => Promise<T>,
    private readonly repeats: boolean,
    private readonly changed: () => void,
  ) {
    pollers.add(this);
    void this.run();
  }

  stop(): void {
    this.stopped.abort();
    clearTimeout(this.timer);
    pollers.delete(this);
    for (const watcher of watchers) watcher();
  }

  /** Asks now or, as an answer on its way may predate a change, straight after that one. */
  refresh(): void {
    this.due = true;
    if (!this.asking) void this.run();
  }

  runIfDue(): void {
    if (this.due && !this.asking && !paused && !document.hidden) void this.run();
  }

  private publish(answer: Answer<T>): void {
    this.answer = answer;
    this.changed();
    for (const watcher of watchers) watcher();
  }

  private async run(): Promise<void> {
    clearTimeout(this.timer);
    this.asking = true;
    this.due = false;
    const began = performance.now();
    this.timer = setTimeout(() => this.publish({ ...this.answer, late: true }), LATE_MS);
    const answer = await this.ask(this.stopped.signal).then(
      (data): Answer<T> => ({ data, time: now() }),
      (thrown: unknown): Answer<T> => ({ ...this.answer, late: false, error: asApiError(thrown) }),
    );
    if (this.stopped.signal.aborted) return;
    clearTimeout(this.timer);
    this.asking = false;
    this.publish(answer);
    this.rest(performance.now() - began);
  }

  private rest(tookMs: number): void {
    if (this.due) {
      void this.run();
    } else if (this.repeats || PASSING.includes(this.answer.error?.code ?? "")) {
      this.timer = setTimeout(
        () => {
          this.due = true;
          this.runIfDue();
        },
        Math.max(INTERVAL_MS, REST_FACTOR * tookMs),
      );
    }
  }
}

export function refreshAll(): void {
  for (const poller of pollers) poller.refresh();
}

/** To be called when the tab is shown again. */
export function catchUp(): void {
  for (const poller of pollers) poller.runIfDue();
}

export function setPaused(value: boolean): void {
  paused = value;
  catchUp();
}

/** Everything that the page now shows. */
export function allAnswers(): Answer<unknown>[] {
  return [...pollers].map((poller) => poller.answer);
}

/** Returns the way to stop watching. */
export function watchAnswers(watcher: () => void): () => void {
  watchers.add(watcher);
  return () => watchers.delete(watcher);
}
