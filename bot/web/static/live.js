// While the page says that it is live, fetch it again and swap the parts that have changed.
const PAUSE_MS = 1500;
const served = new Map(
  [...document.querySelectorAll("[data-part]")].map((part) => [part.id, part.innerHTML]),
);

function swap(fresh) {
  const shown = document.getElementById(fresh.id);
  shown.toggleAttribute("data-live", fresh.hasAttribute("data-live"));
  if (served.get(fresh.id) === fresh.innerHTML) return;
  served.set(fresh.id, fresh.innerHTML);

  // What the reader has opened or reached by keyboard stays so.
  for (const details of fresh.querySelectorAll("details[id]")) {
    details.open = document.getElementById(details.id)?.open ?? details.open;
  }
  const focused = shown.contains(document.activeElement) && document.activeElement.closest("[id]");
  shown.replaceChildren(...fresh.childNodes);
  const again = focused && document.getElementById(focused.id);
  if (again) (again.querySelector("summary") ?? again).focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href).catch(() => null);
  if (response?.ok) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    page.querySelectorAll("[data-part]").forEach(swap);
  } else if (response?.status === 401 || response?.status === 404) {
    location.reload();
  }
}

(async () => {
  while (document.querySelector("[data-live]")) {
    await new Promise((wake) => setTimeout(wake, PAUSE_MS));
    if (!document.hidden) await refresh().catch(() => {});
  }
})();
