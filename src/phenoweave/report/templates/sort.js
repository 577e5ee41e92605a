// A click on a column's heading sorts by it; a second click reverses. Empty cells stay last.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const number = (row) => Number(text(row).replaceAll(",", ""));
    const order = (a, b) => {
      if (!text(a) || !text(b)) return !text(a) - !text(b);
      const difference = number(a) - number(b);
      return sign * (Number.isNaN(difference) ? text(a).localeCompare(text(b), "en", { numeric: true }) : difference);
    };
    const body = heading.closest("table").tBodies[0];
    body.append(...[...body.rows].sort(order));
  });
}
