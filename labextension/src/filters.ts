import { element } from "../../ubunye_nb/ui/frontend/dom.js";
import type { Filter } from "./api";

const STATUSES = {
  "": "Any status",
  success: "Succeeded",
  error: "Failed",
  interrupted: "Interrupted",
  running: "Running",
};

export type Typed = [search: string, status: string, since: string];

/** The panel's search box, and its filters by status and date. */
export class Filters {
  private search = element("input", {
    type: "search",
    placeholder: "Task, output or run id",
    "aria-label": "Search",
  });
  private status = element(
    "select",
    { "aria-label": "Status" },
    ...Object.entries(STATUSES).map(([value, label]) => element("option", { value }, label)),
  );
  private since = element("input", {
    type: "date",
    "aria-label": "Since",
    title: "Since this day",
  });
  readonly node = element("div", { class: "ubunye-filters" }, this.search, this.status, this.since);

  get typed(): Typed {
    return [this.search.value, this.status.value, this.since.value];
  }

  set typed(values: Typed) {
    [this.search.value, this.status.value, this.since.value] = values;
  }

  get filter(): Filter {
    const [search, status, day] = this.typed;
    // The day starts where the user is. toJSON gives null for a date that is half typed.
    return { search, status: status || null, since: new Date(`${day}T00:00`).toJSON() };
  }
}
