const types = ["janitor_action", "task", "review", "run", "notice"];
const retryAfter = 1500;

// Live follows /events, and resumes from the last event after any break. It reconnects by itself,
// as EventSource gives up for good on the 502 that a proxy sends while minh restarts.
export class Live {
  #source = null;
  #timer = 0;
  #expected = 0;
  #sought = 0;
  #onEvent;
  #onState;
  last = 0;

  constructor(onEvent, onState) {
    this.#onEvent = onEvent;
    this.#onState = onState;
  }

  // isOn is true from open to close, through any break.
  get isOn() {
    return this.#source !== null;
  }

  open(after = this.last) {
    this.close();
    this.last = after;
    this.#source = new EventSource(`events?after=${after}`);
    this.#source.onopen = () => this.#onState(true);
    this.#source.onerror = () => {
      this.#source.close();
      this.#timer = setTimeout(() => this.open(), retryAfter);
      this.#onState(false);
    };
    for (const type of types) {
      this.#source.addEventListener(type, (message) => {
        this.last = Number(message.lastEventId);
        this.#onEvent({ ...JSON.parse(message.data), type, id: this.last });
      });
    }
  }

  close() {
    clearTimeout(this.#timer);
    this.#source?.close();
    this.#source = null;
  }

  // check reopens a stream that died in silence: one that still lacks what the last check knew of.
  check(newest) {
    // Once for each id, as the events up to it may have expired.
    if (this.isOn && this.last < this.#expected && this.#sought !== this.#expected) {
      this.#sought = this.#expected;
      this.open();
    }
    this.#expected = newest;
  }
}
