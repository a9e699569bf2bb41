/** What the reader asked for cannot be done. The message says why, and the page stays as it was. */
export class Refusal extends Error {}
