/** Runs at most `seats` jobs at once, in the order that they came. */
export class Gate {
  private readonly waiting: (() => void)[] = [];

  constructor(private seats: number) {}

  async run<T>(job: () => Promise<T>): Promise<T> {
    if (this.seats > 0) this.seats--;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      return await job();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.seats++;
    }
  }
}
