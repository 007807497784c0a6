// Answers for components. A question is asked anew when it changes, and again and
// again unless it names its end.
import { useEffect, useState } from "preact/hooks";
import { call } from "./client";
import { type Answer, Poller, allAnswers, watchAnswers } from "./poller";
import type { Method, Request, Response } from "./types";

const ASKED_ONCE: Method[] = ["ListSignals", "Diagnose"];

/** One answer, made of those to all of `requests`. */
export function useAnswers<M extends Method>(method: M, requests: Request<M>[]): Answer<Response<M>[]> {
  const question = JSON.stringify(requests);
  const [held, hold] = useState<{ question?: string; answer: Answer<Response<M>[]> }>({ answer: {} });
  useEffect(() => {
    const asked = JSON.parse(question) as (Request<M> & object)[];
    const ask = async (signal: AbortSignal): Promise<Response<M>[]> => {
      const calls = asked.map((request) => call(method, request, signal));
      await Promise.allSettled(calls);
      return Promise.all(calls);
    };
    const repeats = !ASKED_ONCE.includes(method) && asked.some((request) => !("end_time" in request));
    const poller: Poller<Response<M>[]> = new Poller(ask, repeats, () => hold({ question, answer: poller.answer }));
    return () => poller.stop();
  }, [method, question]);
  return held.question === question ? held.answer : {};
}

export function useAnswer<M extends Method>(method: M, request: Request<M>): Answer<Response<M>> {
  const answer = useAnswers(method, [request]);
  return { ...answer, data: answer.data?.[0] };
}

/** Those of every component. */
export function useAllAnswers(): Answer<unknown>[] {
  const [answers, setAnswers] = useState(allAnswers);
  useEffect(() => watchAnswers(() => setAnswers(allAnswers())), []);
  return answers;
}
