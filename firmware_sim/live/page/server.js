// Requests to the server, which knows this page by a name that it makes up.
const NAME = Math.random().toString(36).slice(2);

// The server has answered, and said why it will not. Any other error means that it did not answer.
export class Refusal extends Error {}

export async function ask(path, { method = "GET", ...query } = {}) {
  const response = await fetch(`${path}?${new URLSearchParams({ ...query, page: NAME })}`, { method });
  if (!response.ok) throw new Refusal(await response.text());
  return response.status === 204 ? null : response.json();
}

export const sleep = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
