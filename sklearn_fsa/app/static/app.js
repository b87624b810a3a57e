// Refuse a large file before Shiny starts to send it. The server refuses it too.
document.addEventListener("change", (event) => {
  const limit = event.target.closest("[data-max-bytes]")?.dataset.maxBytes;
  if (limit && event.target.files[0]?.size > Number(limit)) {
    event.stopPropagation();
    event.target.value = "";
    Shiny.setInputValue("too_large", true, { priority: "event" });
  }
}, true);

// The controls inside a table share one input, since there may be thousands.
document.addEventListener("change", ({ target }) => {
  const { sends, key } = target.dataset;
  if (sends) Shiny.setInputValue(sends, { key, value: target.value }, { priority: "event" });
});

// Keep the keyboard's place, and the table's, when the part of the page around it is replaced.
$(document).on("shiny:value", ({ target }) => {
  const focused = document.activeElement;
  if (!target.contains(focused)) return;
  const scrolled = focused.closest(".scrolls")?.scrollTop;
  new MutationObserver((_, observer) => {
    if (target.contains(focused) || !target.firstElementChild) return;
    observer.disconnect();
    const next = document.getElementById(focused.id) ?? target.querySelector("button") ?? target;
    if (next === target) target.tabIndex = -1;
    next.closest(".scrolls")?.scrollTo(0, scrolled);
    next.focus({ preventScroll: true });
  }).observe(target, { childList: true });
});

// A button that turns the page disappears with it.
$(document).on("shown.bs.tab", ({ target }) => target.focus());
