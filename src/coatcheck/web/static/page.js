// Keeps a tenant's page up to date, and shows previews without a reload. The pages also work without this script.
// All markup that it inserts was rendered, and so escaped, by the server.

const POLL_MS = 1000;
const byId = (id) => document.getElementById(id);

async function load(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.redirected) {
    location.assign(response.url); // the session has ended
    return new Promise(() => {});
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const problem = page.querySelector("#problem h1");
  if (problem || !page.querySelector("[data-live]")) {
    throw new Error(`${problem?.textContent ?? "The server does not answer"}.`);
  }
  return page;
}

function keepCurrent(warning) {
  const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));

  async function refresh() {
    const page = await load(warning.dataset.source, { signal: AbortSignal.timeout(15 * POLL_MS) });
    if (page.getElementById("tiers").dataset.tier !== byId("tiers").dataset.tier) {
      // Someone else has changed the tier, on which the rest of the page depends.
      const whole = await load(location.pathname);
      byId("fields").replaceWith(whole.getElementById("fields"));
      document.querySelector(".notice")?.remove();
      const tier = page.getElementById("tiers").dataset.tier;
      for (const view of document.querySelectorAll(".view")) view.classList.toggle("current", view.dataset.tier === tier);
    }
    for (const part of page.querySelectorAll("[data-live]")) {
      // An unchanged part is not replaced, so it keeps its focus and selection.
      if (shown.get(part.id) === part.outerHTML) continue;
      shown.set(part.id, part.outerHTML);
      byId(part.id).replaceWith(part);
    }
  }

  async function poll() {
    try {
      if (!document.hidden) await refresh();
      warning.hidden = true;
    } catch (error) {
      const text = `${error.message} What you see may be out of date.`;
      if (warning.textContent !== text) warning.textContent = text;
      warning.hidden = false;
    }
    setTimeout(poll, POLL_MS);
  }
  setTimeout(poll, POLL_MS);
}

function previewInPlace(form) {
  const views = byId("views");
  let latest;
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    latest = event;
    views.ariaBusy = "true";
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const answer = await load(form.action, { method: "POST", body }).catch((error) => error);
    if (latest !== event) return;
    views.ariaBusy = "false";
    if (answer instanceof Error) {
      const fault = Object.assign(document.createElement("p"), { className: "fault", textContent: answer.message });
      views.replaceChildren(fault);
      return;
    }
    if (body.has("example")) byId("text").value = answer.getElementById("text").value;
    views.replaceChildren(...answer.getElementById("views").childNodes);
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
}

if (byId("preview-form")) {
  keepCurrent(byId("stale"));
  previewInPlace(byId("preview-form"));
}
