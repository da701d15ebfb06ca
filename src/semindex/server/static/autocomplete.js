// The combobox that finds a heading by its name or a synonym.

import { coalesceCalls, createElement, fetchJson, getElement } from "./common.js";

/** `onClose` receives the selected heading, or undefined after Escape. */
export function attachAutocomplete(getProjectId, onClose) {
  const input = getElement("heading-input");
  const listbox = getElement("completions");
  let completions = [];
  let activeIndex = 0;
  let pendingSearch;

  function createOption({ name, wording: matchedTerm }, index) {
    const props = {
      id: `option-${index}`,
      role: "option",
      "aria-selected": index === activeIndex,
      onmousedown: (event) => closeListbox(event, completions[index]),
    };
    const synonym = matchedTerm !== name && createElement("span", { className: "muted" }, ` (${matchedTerm})`);
    return createElement("li", props, name, synonym);
  }

  function renderOptions() {
    listbox.replaceChildren(...completions.map(createOption));
    if (!completions.length) {
      const props = { role: "option", "aria-disabled": true, className: "muted" };
      listbox.append(createElement("li", props, "No heading matches"));
    }
    listbox.hidden = !input.value;
    input.setAttribute("aria-expanded", !listbox.hidden);
    input.setAttribute("aria-activedescendant", completions.length ? `option-${activeIndex}` : "");
  }

  function clearInput() {
    input.value = "";
    completions = [];
    renderOptions();
  }

  function closeListbox(event, heading) {
    event.preventDefault();
    clearInput();
    onClose(heading);
  }

  const searchHeadings = coalesceCalls(async () => {
    const query = new URLSearchParams({ typed: input.value });
    completions = await fetchJson("GET", `projects/${getProjectId()}/completions?${query}`);
    activeIndex = 0;
    renderOptions();
  });

  input.oninput = () => (pendingSearch = searchHeadings());
  input.onblur = clearInput;
  input.onkeydown = async (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && completions.length) {
      event.preventDefault();
      activeIndex = (activeIndex + step + completions.length) % completions.length;
      renderOptions();
    } else if (event.key === "Escape") {
      closeListbox(event);
    } else if (event.key === "Enter") {
      await pendingSearch; // otherwise Enter could select a match for an earlier prefix of the input
      if (completions.length) closeListbox(event, completions[activeIndex]);
    }
  };
}
