import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { token } from "../api/client";
import { useTitle } from "../ui/use_title";
import { Notice } from "../ui/words";

/** `refusal` is why the last token was not taken. */
export function SignIn({ refusal, restart }: { refusal?: string; restart: () => void }): JSX.Element {
  useTitle("Sign in");
  const [text, setText] = useState("");
  const submit = (event: Event): void => {
    event.preventDefault();
    token.set(text.trim());
    restart();
  };
  return (
    <form class="form" onSubmit={submit}>
      <h1>Sign in</h1>
      {refusal && <Notice tone="critical">The token was refused: {refusal}</Notice>}
      {!isSecureContext && (
        <Notice tone="warning">This connection has no TLS, so others on the network can read the token.</Notice>
      )}
      <label>
        Bearer token
        <input
          type="password"
          required
          autofocus
          pattern="\s*[!-~]+\s*"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
      </label>
      <p class="muted">An admin's, a reader's or a tenant's. It is kept until this tab closes.</p>
      <button class="primary">Sign in</button>
    </form>
  );
}
