// The page is complete without this script, which only hides the builds that the visitor has not picked.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const picker = document.getElementById("picker");
const notice = document.getElementById("notice");
const sections = all("section");
const selects = all("select", picker);
const words = (text) => text.split(" ").filter(Boolean);

// A command goes into a shell, so the page's own path keeps only characters that are plain there.
const here = new URL(".", location.href);
const escaped = (c) => "%" + c.charCodeAt(0).toString(16).toUpperCase();
const address = here.protocol + "//" + here.host + here.pathname.replace(/[^\w/.%+-]/g, escaped);
for (const site of all(".site")) site.textContent = address;

function picks() {
  const values = Object.fromEntries(selects.map((select) => [select.name, select.value]));
  return { ...values, installer: all("[name=installer]:checked")[0].id };
}

function isFor(block, picked) {
  const has = (key) => !picked[key] || !block.dataset[key] || words(block.dataset[key]).includes(picked[key]);
  return block.classList.contains(picked.installer) && has("python") && has("arch");
}

// How well the section's build serves the picks: 0 is best, and Infinity is not at all.
function quality(section, picked) {
  const agrees = (key) => !picked[key] || !section.dataset[key] || section.dataset[key] === picked[key];
  if (!["version", "framework", "cuda"].every(agrees)) return Infinity;
  const items = all(".runs", section).filter((block) => isFor(block, picked)).flatMap((block) => all("li", block));
  const usable = items.filter((item) => !picked.gpu || [picked.gpu, "*"].includes(item.dataset.gpu));
  return Math.min(...usable.map((item) => (picked.gpu ? Number(item.dataset.quality) : 0)));
}

const exists = (picked) => sections.some((section) => quality(section, picked) < Infinity);

// Of the builds for one framework and CUDA, only those that serve the GPU best are shown.
function bestSections(picked) {
  const qualities = new Map(sections.map((section) => [section, quality(section, picked)]));
  const usable = sections.filter((section) => qualities.get(section) < Infinity);
  const areRivals = (one, other) => ["framework", "cuda", "package"].every((key) => one.dataset[key] === other.dataset[key]);
  return usable.filter((one) => !usable.some((other) => areRivals(one, other) && qualities.get(other) < qualities.get(one)));
}

function adviceFor(picked) {
  if (exists({ ...picked, installer: "uv" })) return "This build is a wheel variant, which only “uv pip” installs. Choose uv.";
  const helps = (select) => [...select.options].some((option) => exists({ ...picked, [select.name]: option.value }));
  const names = selects.filter(helps).map((select) => select.previousElementSibling.textContent);
  return "There is no wheel for this choice." + (names.length ? " Change one of: " + names.join(", ") + "." : "");
}

function update() {
  const picked = picks();
  const shown = bestSections(picked);
  document.querySelector("h1 small").textContent = picked.version;
  for (const section of sections) section.hidden = !shown.includes(section);
  for (const version of all(".version")) version.hidden = version.dataset.version !== picked.version;
  for (const section of shown) {
    for (const block of all(".runs", section)) block.hidden = !isFor(block, picked);
    for (const item of all("[data-gpu]", section)) item.classList.toggle("picked", item.dataset.gpu === picked.gpu);
  }
  for (const select of selects) {
    for (const option of select.options) {
      const followers = { version: { framework: "", cuda: "" }, framework: { cuda: "" } }[select.name];
      const isThere = !option.value || exists({ ...picked, ...followers, installer: "uv", [select.name]: option.value });
      option.label = option.textContent + (isThere || option.selected ? "" : " – no wheel");
    }
  }
  const needsGpu = !picked.gpu && shown.some((one) => one !== shown[0] && one.dataset.cuda === shown[0].dataset.cuda &&
                                                      one.dataset.framework === shown[0].dataset.framework);
  notice.textContent = !shown.length ? adviceFor(picked) : needsGpu ? "Several builds fit. Pick your GPU, or compare them below." : "";
  notice.hidden = !notice.textContent;
}

// The torch or version that the visitor has just picked wins over the picks that it has no build for.
function follow(changed) {
  const names = ["version", "framework", "cuda"];
  const position = names.indexOf(changed.name);
  for (let kept = names.length; position >= 0 && kept > position; --kept) {
    const picked = picks();
    const agrees = (section, name) => !picked[name] || !section.dataset[name] || section.dataset[name] === picked[name];
    const found = sections.find((section) => names.slice(0, kept).every((name) => agrees(section, name)));
    if (!found) continue;
    for (const name of names.slice(kept)) picker.elements[name].value = found.dataset[name];
    break;
  }
  update();
}

function fill(name, values, hasAny) {
  const select = picker.elements[name];
  const distinct = [...new Set(values)].filter(Boolean);
  if (name !== "version") distinct.sort((one, other) => other.localeCompare(one, "en", { numeric: true }));
  if (hasAny) select.add(new Option("Any", ""));
  for (const value of distinct) select.add(new Option(value === "cpu" ? "CPU only" : value, value));
  select.parentElement.hidden = distinct.length < 2;
}

function pickSection(section) {
  for (const select of selects) select.value = section.dataset[select.name] ?? "";
  if (quality(section, picks()) === Infinity) document.getElementById("uv").checked = true;
  update();
}

function followAnchor() {
  const section = sections.find((each) => encodeURI(each.id) === location.hash.slice(1));
  if (!section) return false;
  pickSection(section);
  section.scrollIntoView();
  return true;
}

for (const name of ["version", "framework", "cuda"]) fill(name, sections.map((each) => each.dataset[name]), name !== "version");
for (const name of ["python", "arch"]) fill(name, all(".runs").flatMap((block) => words(block.dataset[name])), true);
picker.elements.gpu.parentElement.hidden = !all("[data-gpu]").some((item) => item.dataset.gpu !== "*");
for (const version of all(".version")) {
  version.open = version.firstElementChild.hidden = true;
  for (const overview of all(".overview", version)) version.appendChild(overview).open = false;
}
for (const command of navigator.clipboard ? all(".command") : []) {
  const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
  button.onclick = async () => {
    await navigator.clipboard.writeText(command.querySelector("code").textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  };
  command.prepend(button);
}
if (sections.length) {
  picker.hidden = false;
  addEventListener("change", (event) => follow(event.target));
  addEventListener("hashchange", followAnchor);
  // A link to the section that the address names already changes no hash.
  for (const link of all(".overview a")) link.onclick = () => setTimeout(followAnchor);
  if (!followAnchor()) pickSection(sections[0]);
}
