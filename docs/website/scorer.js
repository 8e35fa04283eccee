// Ranks search results. The numbers are Sphinx's defaults, which a scorer must repeat.
var Scorer = {
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,

  // The raw ops and the changelog come last, unless the query matches one of their headings.
  score: ([page, , anchor, , score]) =>
    ["docs/ops", "CHANGELOG"].includes(page) && !anchor ? score - 15 : score,
};
