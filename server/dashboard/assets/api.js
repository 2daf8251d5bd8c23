const timeout = 60_000;

// api gets a route, or posts a body to it. Its errors are fit to show.
export async function api(path, body) {
  const request = { signal: AbortSignal.timeout(timeout) };
  if (body) {
    Object.assign(request, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  }
  const response = await fetch(`api/${path}`, request).catch(() => {
    throw new Error("minh does not answer.");
  });
  if (response.status === 401) location.reload(); // to the page that asks for the token
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.error ?? `The server answered ${response.status}.`);
}
