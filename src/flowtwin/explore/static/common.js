// Requests to flowtwin, and the making of elements. Text is never read as markup.

export const one = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export async function fetched(path, options) {
  const response = await fetch(path, options).catch(() => null);
  one("#lost").hidden = response !== null;
  return response;
}

// The answer has `fields` or a `fault` if the request was refused.
export async function ask(path, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetched(path, options);
  const fault = response ? `flowtwin could not do that (${response.statusText}).` : "flowtwin does not answer.";
  return (await response?.json().catch(() => null)) ?? { fault };
}

// Asks until an estimate is finished, or until it is started anew or stopped.
export function follower(path, pauseMs, show) {
  let latest = 0;
  async function start(body) {
    const own = ++latest;
    while (own === latest) {
      const answer = await ask(path, body);
      if (own !== latest) return;
      show(answer);
      if (answer.finished !== false) return;
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
  }
  return { start, stop: () => ++latest };
}
