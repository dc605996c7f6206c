// The offline report.

import { find } from "./dom.js";
import { Results } from "./results.js";

const findings = JSON.parse(find("#data").textContent ?? "");
const results = new Results();
find("main").prepend(results.element);
addEventListener("hashchange", () => results.update(findings));
results.update(findings);
