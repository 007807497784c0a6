// The frame around an answer: loading, failed, stale, and what it could not see.
import type { ComponentChildren, JSX } from "preact";
import { useId } from "preact/hooks";
import { type Answer, isStale, refreshAll } from "../api/poller";
import { coveragesOf, detailsOf, hasHoles, holesOf } from "../model/coverage";
import { Icon } from "./icon";
import { When } from "./words";

interface CardProps {
  title: string;
  hint?: ComponentChildren;
  controls?: ComponentChildren;
}

export function Card({ title, hint, controls, children }: CardProps & { children: ComponentChildren }): JSX.Element {
  const id = useId();
  return (
    <section class="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {hint && <span class="hint">{hint}</span>}
        {controls && <div class="controls">{controls}</div>}
      </header>
      {children}
    </section>
  );
}

export function Empty({ children }: { children: ComponentChildren }): JSX.Element {
  return <p class="empty">{children}</p>;
}

export function CoverageNote({ data }: { data: unknown }): JSX.Element | null {
  const holed = coveragesOf(data).filter(hasHoles);
  if (holed.length === 0) return null;
  const lines = new Set([...holed.map((coverage) => coverage.summary), ...holed.flatMap(detailsOf)]);
  const [longest] = holed.map(holesOf).sort((a, b) => b.length - a.length);
  return (
    <details class="coverage">
      <summary>
        <Icon name="unknown" />
        Incomplete: {longest}
      </summary>
      <ul>
        {[...lines].map((line) => (
          <li key={line}>{line}</li>
        ))}
      </ul>
    </details>
  );
}

interface LoadedProps<T> {
  answer: Answer<T>;
  children: (data: T) => ComponentChildren;
}

export function Loaded<T>({ answer, children }: LoadedProps<T>): JSX.Element {
  const { data, error } = answer;
  if (data === undefined && error) {
    return (
      <div class="failure">
        <Icon name="unknown" />
        <p>
          <strong>No answer:</strong> {error.message}
        </p>
        <button onClick={refreshAll}>Try again</button>
      </div>
    );
  }
  if (data === undefined) {
    return (
      <div class="loading" aria-busy="true">
        {answer.late ? "Still waiting for the aggregator…" : "Loading…"}
      </div>
    );
  }
  const stale = isStale(answer);
  return (
    <>
      {stale && (
        <p class="stale-note" title={error?.message}>
          <Icon name="clock" />
          <span>
            Stale: this is from <When time={answer.time} />. {error ? "The refresh failed." : "The refresh is slow."}
          </span>
        </p>
      )}
      <div class={stale ? "content stale" : "content"}>{children(data)}</div>
    </>
  );
}

export function Panel<T>({ answer, children, ...card }: CardProps & LoadedProps<T>): JSX.Element {
  return (
    <Card {...card}>
      <Loaded answer={answer}>{children}</Loaded>
      <CoverageNote data={answer.data} />
    </Card>
  );
}
