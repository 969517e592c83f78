// Starts the page. Without scripts, it shows the shortlist and the study's own results.
import { connectFileButtons, decompressElement } from "gxeflow/files.js";
import { parseStudy } from "gxeflow/ranking.js";
import { connectSelection } from "gxeflow/selection.js";

connectFileButtons();

// On a narrow screen a figure is fitted to the width, until it is tapped.
for (const image of document.querySelectorAll("figure img")) {
  image.onclick = () => image.classList.toggle("enlarged");
}

// Expand the collapsed sections while printing.
let collapsedSections = [];
addEventListener("beforeprint", () => {
  collapsedSections = [...document.querySelectorAll("details:not([open], .screen-only)")];
  for (const section of collapsedSections) section.open = true;
});
addEventListener("afterprint", () => {
  for (const section of collapsedSections) section.open = false;
});

const sections = document.querySelectorAll(".finder");
if (sections.length) {
  const source = await (await decompressElement(document.getElementById("tables-library"))).text();
  const { jQuery } = await import(
    URL.createObjectURL(new Blob([source], { type: "text/javascript" }))
  );
  for (const section of sections) {
    const data = await (await decompressElement(section.querySelector("script"))).json();
    const study = parseStudy({ ...data, isOneOfSeveral: sections.length > 1 });
    connectSelection(section, study, jQuery.fn.dataTable);
  }
}
