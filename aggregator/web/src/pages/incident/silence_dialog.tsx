import type { JSX } from "preact";
import { useId, useRef, useState } from "preact/hooks";
import { asApiError, call } from "../../api/client";
import { refreshAll } from "../../api/poller";
import type { Incident } from "../../api/types";
import { matcherText, silenceFor } from "../../model/incidents";
import { DAY, HOUR, MINUTE, asDuration } from "../../model/time";
import { useStored } from "../../shell/preferences";
import { Icon } from "../../ui/icon";
import { Segments } from "../../ui/segments";
import { Notice } from "../../ui/words";

const LENGTHS = new Map([
  ["30 min", 30 * MINUTE],
  ["2 h", 2 * HOUR],
  ["8 h", 8 * HOUR],
  ["1 d", DAY],
]);

function SilenceForm({ incident, close }: { incident: Incident; close: () => void }): JSX.Element {
  const [chosen, choose] = useState("2 h");
  const [comment, setComment] = useState("");
  const [author, setAuthor] = useStored("author", "");
  const [sending, setSending] = useState(false);
  const [problem, setProblem] = useState<string>();
  // So that sending again after a lost answer makes no second silence.
  const [id] = useState(() => `web-${crypto.getRandomValues(new BigUint64Array(1)).join()}`);
  const { matchers, broad } = silenceFor(incident);

  const send = async (): Promise<void> => {
    setSending(true);
    try {
      const duration = asDuration(LENGTHS.get(chosen) ?? HOUR);
      const { incident_ids = [] } = await call("CreateSilence", {
        matchers,
        duration,
        comment,
        author,
        request_id: id,
      });
      refreshAll();
      if (incident_ids.includes(incident.id ?? "")) close();
      else setProblem("The silence was made, but the incident has changed and no longer meets it.");
    } catch (thrown) {
      setProblem(`The silence was not confirmed: ${asApiError(thrown).message}`);
    }
    setSending(false);
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    void send();
  };
  return (
    <form class="form" onSubmit={submit}>
      <p class="muted">
        {broad
          ? "It has too many hosts to list, so this silences every incident that meets these:"
          : "Nobody is newly told of it while it meets these:"}
      </p>
      <pre>{matchers.map(matcherText).join("\n")}</pre>
      <p class="muted">An alert that was already sent is not taken back: silence its reminders in Alertmanager.</p>
      <Segments label="For" options={[...LENGTHS.keys()]} chosen={chosen} choose={choose} />
      <label>
        Reason
        <input required autofocus value={comment} onInput={(event) => setComment(event.currentTarget.value)} />
      </label>
      <label>
        Your name
        <input required value={author} onInput={(event) => setAuthor(event.currentTarget.value)} />
      </label>
      <div role="alert">{problem && <Notice tone="critical">{problem}</Notice>}</div>
      <div class="controls">
        <button type="button" onClick={close}>
          Cancel
        </button>
        <button class="primary" disabled={sending}>
          Silence for {chosen}
        </button>
      </div>
    </form>
  );
}

export function SilenceButton({ incident }: { incident: Incident }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const title = useId();
  // Each opening has a form of its own.
  const [closings, setClosings] = useState(0);
  return (
    <>
      <button onClick={() => dialog.current?.showModal()}>
        <Icon name="silence" />
        Silence…
      </button>
      <dialog ref={dialog} aria-labelledby={title} onClose={() => setClosings(closings + 1)}>
        <h2 id={title}>Silence this incident</h2>
        <SilenceForm key={closings} incident={incident} close={() => dialog.current?.close()} />
      </dialog>
    </>
  );
}
